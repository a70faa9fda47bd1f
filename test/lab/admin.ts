// A cluster administrator's client. It shares no code with the product's, so that it can judge it.
import { randomBytes } from "node:crypto";
import https from "node:https";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { parseAllDocuments } from "yaml";
import { metricPath, open, send, withValue } from "./https.js";
import { until } from "./wait.js";

const DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

export const parseManifests = (yaml) =>
  parseAllDocuments(yaml)
    .map((document) => document.toJS())
    .filter(Boolean);

export const conditionOf = (object, type) =>
  object?.status?.conditions?.find((condition) => condition.type === type);

/** A `kind` is spelled as for kubectl ("Deployment", "jobs", "hpa"). A cluster-wide object has no `namespace`. */
export function createAdmin({ server, ca, token }, stopped) {
  const agent = new https.Agent({ keepAlive: true, ca: ca.cert });
  stopped.addEventListener("abort", () => agent.destroy());
  const authorization = `Bearer ${token}`;
  let resources = [];

  /** `{ status, headers, body }`. Options: `contentType`, `headers`, `token` (another user's), `timeoutMs`. */
  function request(method, path, body, { contentType, headers, token: other, ...options } = {}) {
    const type = contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json");
    const all = {
      authorization: other ? `Bearer ${other}` : authorization,
      "content-type": type,
      ...headers,
    };
    return send(server + path, { agent, method, body, headers: all, ...options });
  }

  /** The body of a success, or `undefined` for a status in `tolerate`. */
  async function call(method, path, body, { tolerate = [], ...options } = {}) {
    const answer = await request(method, path, body, options);
    if (tolerate.includes(answer.status)) return undefined;
    if (answer.status < 300) return answer.body;
    throw new Error(`${method} ${path}: ${answer.status} ${answer.body.message ?? answer.body}`);
  }

  async function discover(root) {
    const { items } = await call("GET", root, undefined, { headers: { accept: DISCOVERY } });
    return items.flatMap(({ metadata, versions }) =>
      versions.flatMap(({ version, resources: served = [] }) =>
        served.map(({ resource, responseKind, shortNames = [], scope }) => ({
          root,
          apiVersion: [metadata.name, version].filter(Boolean).join("/"),
          plural: resource,
          names: [resource, responseKind?.kind.toLowerCase(), ...shortNames],
          namespaced: scope === "Namespaced",
        })),
      ),
    );
  }

  async function pathOf(kind, namespace, name, apiVersion) {
    const find = () =>
      resources.find(
        (known) =>
          known.names.includes(kind.toLowerCase()) && (!apiVersion || known.apiVersion === apiVersion),
      );
    const rediscover = async () => {
      resources = (await Promise.all(["/api", "/apis"].map(discover))).flat();
      return find();
    };
    const found = find() ?? (await until(`the cluster serves ${kind}`, rediscover, { timeout: 15_000 }));
    const scope = found.namespaced && namespace ? `namespaces/${namespace}` : undefined;
    return [found.root, found.apiVersion, scope, found.plural, name].filter(Boolean).join("/");
  }

  const get = async (kind, namespace, name) =>
    call("GET", await pathOf(kind, namespace, name), undefined, { tolerate: [404] });

  async function applyOne(object, defaultNamespace) {
    const { apiVersion, kind, metadata } = object;
    const path = await pathOf(kind, metadata.namespace ?? defaultNamespace, metadata.name, apiVersion);
    const applied = await call(
      "PATCH",
      `${path}?fieldManager=lab&force=true&fieldValidation=Strict`,
      object,
      {
        contentType: "application/apply-patch+yaml",
      },
    );
    if (kind === "CustomResourceDefinition") {
      const established = async () =>
        conditionOf(await get(kind, undefined, metadata.name), "Established")?.status === "True";
      await until(`${metadata.name} is established`, established);
    }
    return applied;
  }

  /** Server-side apply of an object, or in order of an array or YAML text. Returns the stored object or objects. */
  async function apply(manifests, { namespace = "default" } = {}) {
    if (manifests.kind) return applyOne(manifests, namespace);
    const applied = [];
    for (const object of typeof manifests === "string" ? parseManifests(manifests) : manifests)
      applied.push(await applyOne(object, namespace));
    return applied;
  }

  /** Calls `onEvent({ type, object })`, first for what exists, and resolves with a function that stops it. */
  async function watch(kind, namespace, onEvent) {
    const path = await pathOf(kind, namespace);
    const stop = new AbortController();
    stopped.addEventListener("abort", () => stop.abort());
    const known = new Map();
    let version;

    function emit(type, object) {
      if (type === "DELETED") known.delete(object.metadata.uid);
      else known.set(object.metadata.uid, object);
      // Outside the retry loop, which would swallow an observer's failed assertion.
      queueMicrotask(() => onEvent({ type, object }));
    }
    async function catchUp() {
      const { items, metadata } = await call("GET", path);
      const listed = new Set(items.map((object) => object.metadata.uid));
      for (const [uid, object] of known) if (!listed.has(uid)) emit("DELETED", object);
      for (const object of items) {
        const before = known.get(object.metadata.uid);
        if (before?.metadata.resourceVersion !== object.metadata.resourceVersion)
          emit(before ? "MODIFIED" : "ADDED", object);
      }
      version = metadata.resourceVersion;
    }
    async function follow() {
      const url = `${server}${path}?watch=true&resourceVersion=${version}`;
      const input = await open(url, { agent, headers: { authorization }, timeoutMs: 0, signal: stop.signal });
      for await (const line of createInterface({ input })) {
        const { type, object } = JSON.parse(line);
        if (!type || type === "ERROR") return catchUp();
        version = object.metadata.resourceVersion;
        emit(type, object);
      }
    }

    await catchUp();
    void (async () => {
      while (!stop.signal.aborted) await follow().catch(() => delay(200, undefined, { ref: false }));
    })();
    return () => stop.abort();
  }

  return {
    request,
    apply,
    get,
    watch,
    async list(kind, namespace, labelSelector = "") {
      const query = new URLSearchParams({ labelSelector });
      return (await call("GET", `${await pathOf(kind, namespace)}?${query}`)).items;
    },
    /** A merge patch, or a JSON patch when `change` is an array. */
    async patch(kind, namespace, name, change, subresource) {
      const path = [await pathOf(kind, namespace, name), subresource].filter(Boolean).join("/");
      const contentType = Array.isArray(change) ? "application/json-patch+json" : undefined;
      return call("PATCH", path, change, { contentType });
    },
    /** Deletes as kubectl does, dependents included, without waiting for finalizers. */
    async remove(kind, namespace, name) {
      const path = `${await pathOf(kind, namespace, name)}?propagationPolicy=Background`;
      await call("DELETE", path, undefined, { tolerate: [404] });
    },
    async createNamespace(prefix) {
      const name = `${prefix}-${randomBytes(3).toString("hex")}`;
      await call("POST", "/api/v1/namespaces", { metadata: { name } });
      return name;
    },
    async serviceAccountToken(namespace, name) {
      const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
      return (await call("POST", path, { spec: { expirationSeconds: 86_400 } })).status.token;
    },
    /** A query through the aggregator: `{ status, body, value }`. */
    metric: async (namespace, name, selector) =>
      withValue(await request("GET", metricPath(namespace, name, selector))),
  };
}
