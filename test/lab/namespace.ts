// A namespace of a test's own, with the waits that end-to-end tests share.
import { conditionOf } from "./admin.js";
import { until } from "./wait.js";

export async function openNamespace(cluster, prefix) {
  const namespace = await cluster.createNamespace(prefix);
  const get = (kind, name) => cluster.get(kind, namespace, name);
  const replicas = async (name, kind = "Deployment") => (await get(kind, name)).spec.replicas;
  return {
    namespace,
    get,
    replicas,
    apply: (...objects) => cluster.apply(objects.flat(), { namespace }),
    list: (kind, selector) => cluster.list(kind, namespace, selector),
    patch: (kind, name, change, subresource) => cluster.patch(kind, namespace, name, change, subresource),
    annotate: (kind, name, annotations) =>
      cluster.patch(kind, namespace, name, { metadata: { annotations } }),
    remove: (kind, name) => cluster.remove(kind, namespace, name),
    metric: (name, selector) => cluster.metric(namespace, name, selector),
    /** Plimsoll's writes here, from the API server's audit log. */
    writes: async (resource) =>
      (await cluster.writes()).filter(
        (write) => write.namespace === namespace && (!resource || write.resource === resource),
      ),
    untilReplicas: (name, count, kind) =>
      until(
        `${name} has ${count} replicas`,
        async () => {
          const found = await replicas(name, kind);
          if (found !== count) throw new Error(`it has ${found}`);
          return true;
        },
        { interval: 250 },
      ),
    untilGone: (kind, name) =>
      until(`${kind} ${name} is gone`, async () => !(await get(kind, name)), { interval: 250 }),
    /** Resolves with the condition once each field of `wanted` equals or matches it. */
    untilCondition: (kind, name, type, wanted) =>
      until(
        `${kind} ${name} has ${type} ${Object.values(wanted).join(", ")}`,
        async () => {
          const found = conditionOf(await get(kind, name), type);
          const fits = ([field, value]) =>
            value instanceof RegExp ? value.test(found?.[field]) : found?.[field] === value;
          if (!Object.entries(wanted).every(fits)) throw new Error(`it is ${JSON.stringify(found)}`);
          return found;
        },
        { interval: 250 },
      ),
  };
}
