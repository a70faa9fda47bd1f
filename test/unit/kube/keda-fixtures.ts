// A cluster's pods, ServiceAccounts and rights, as far as the search for KEDA asks about them.
export const leaseIn = (namespace, holder, name = "operator.keda.sh", renewal = 1) => ({
  metadata: { namespace, name, resourceVersion: `${renewal}` },
  spec: {
    holderIdentity: holder && `${holder}_uuid`,
    leaseDurationSeconds: 15,
    renewTime: `time ${renewal}`,
  },
});

export const operatorPod = (namespace, name, { watch = "", container, spec, status } = {}) => ({
  metadata: { namespace, name, labels: { app: "operator" } },
  spec: {
    serviceAccountName: "operator",
    containers: [
      { image: "istio/proxyv2" },
      { command: ["/keda"], env: [{ name: "WATCH_NAMESPACE", value: watch }], ...container },
    ],
    ...spec,
  },
  status,
});

/** `world.rights` holds `NAMESPACE/ACCOUNT` for the whole cluster, or `NAMESPACE/ACCOUNT in TARGET`. */
export function clientOf(world, clock = Date) {
  const inside = (path, objects = []) =>
    objects.filter(({ metadata }) => path.includes(`/${metadata.namespace}/`));
  const call = async (path) => {
    (world.calls ??= []).push(path);
    await world.before?.(path);
  };
  return {
    now: () => clock.now(),
    async find(path) {
      await call(path);
      return inside(path, world.pods).find(({ metadata }) => path.endsWith(`/${metadata.name}`));
    },
    async *pages(path, { query = {} } = {}) {
      await call(path);
      const node = query.fieldSelector?.split("=")[1];
      const items = inside(path, path.endsWith("pods") ? world.pods : world.accounts);
      yield { items: items.filter(({ spec }) => !node || spec.nodeName === node) };
    },
    async request(_, path, { body: { spec } }) {
      await call(path);
      const account = spec.user.split(":").slice(2).join("/");
      const wanted = [account, `${account} in ${spec.resourceAttributes.namespace}`];
      return { status: { allowed: wanted.some((right) => world.rights?.includes(right)) } };
    },
  };
}
