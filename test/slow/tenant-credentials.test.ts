// What one namespace can do with credentials, and what narrow roles and secret stores need of a real API server.
// PostgreSQL is real; Prometheus and Vault are stand-ins here.
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { anotherTeamsCredential, manyLargeSecrets } from "../faults/scenarios/tenant-credentials.js";
import { useWorld } from "../faults/world.js";
import { shippedManifests } from "../lab/cluster.js";
import { plimsoll } from "../lab/command.js";
import { openNamespace } from "../lab/namespace.js";
import { credentials, externalMetric, secret } from "../lab/objects.js";
import { startPostgres } from "../lab/postgres.js";
import { createReplica } from "../lab/replica.js";
import { until } from "../lab/wait.js";

// The budget is what the shipped limit gives, whatever limit this machine has.
const world = useWorld(["--memory-budget=64Mi"]);

test.concurrent(
  "a ClusterTriggerAuthentication is confined at once, and opened again",
  async ({ annotate }) => {
    await annotate(JSON.stringify(await anotherTeamsCredential(world, await startPostgres())));
  },
);

test.concurrent("a neighbour is served while a tenant refers to 48 Secrets of 1 MB", async ({ annotate }) => {
  await annotate(JSON.stringify(await manyLargeSecrets(world)));
});

const rbac = (kind, name, rest) => ({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind,
  metadata: { name },
  ...rest,
});
const roleRef = (kind, name) => ({ apiGroup: "rbac.authorization.k8s.io", kind, name });

/** A namespace, and a replica whose ServiceAccount there has Plimsoll's rights but for the cluster's Secrets. */
async function withoutSecretAccess(name, args, onTestFinished) {
  const { cluster } = world;
  const space = await openNamespace(cluster, name);
  const subjects = [{ kind: "ServiceAccount", namespace: space.namespace, name }];
  const { rules } = await cluster.get("ClusterRole", undefined, "plimsoll-workloads");
  for (const rule of rules) rule.resources = rule.resources.filter((resource) => resource !== "secrets");
  await cluster.apply(rbac("ClusterRole", name, { rules }));
  await space.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });
  for (const { kind, metadata, roleRef: role, subjects: holders } of await shippedManifests()) {
    if (!holders?.some((holder) => holder.name === "plimsoll")) continue;
    const granted = role.name === "plimsoll-workloads" ? roleRef("ClusterRole", name) : role;
    const binding = rbac(kind, `${name}-${metadata.name}`, { roleRef: granted, subjects });
    await cluster.apply(binding, { namespace: metadata.namespace });
  }

  const kubeconfig = cluster.writeKubeconfig(await cluster.serviceAccountToken(space.namespace, name));
  // It is kept out of the Service, which the observer's HPAs ask.
  const replica = await createReplica(cluster, {
    args: ["--kubeconfig", kubeconfig, "--no-controllers", ...args],
  });
  await replica.start({});
  onTestFinished(() => replica.stop("SIGKILL"));
  world.backend.set(name, 4);
  const query = () => replica.query(space.namespace, "depth");
  return {
    space,
    subjects,
    replica,
    untilRefused: () =>
      until("the stale token is refused", async () => /answered 401/.test((await query()).body.message)),
    untilServed: (timeout) =>
      until("the new token is used", async () => (await query()).value === 4, { timeout, interval: 500 }),
  };
}

test.concurrent(
  "with get on one Secret and no watch, a change is in use within a minute",
  async ({ onTestFinished }) => {
    const { space, subjects, replica, untilRefused, untilServed } = await withoutSecretAccess(
      "narrow",
      [],
      onTestFinished,
    );
    const rules = [{ apiGroups: [""], resources: ["secrets"], resourceNames: ["backend"], verbs: ["get"] }];
    await space.apply(
      rbac("Role", "reader", { rules }),
      rbac("RoleBinding", "reader", { subjects, roleRef: roleRef("Role", "reader") }),
      credentials("backend", { bearerToken: "stale" }),
      externalMetric("depth", world.trigger("narrow")),
    );
    await untilRefused();
    await space.apply(secret("backend", { bearerToken: world.token }));
    await untilServed(60_000);
    expect(replica.logs()).toMatch("RBAC does not let Plimsoll list and watch secrets");
  },
);

test.concurrent(
  "--restrict-secret-access watches the Secrets of its one namespace",
  async ({ onTestFinished }) => {
    const { cluster, token } = world;
    const { space, replica, untilRefused, untilServed } = await withoutSecretAccess(
      "restricted",
      ["--restrict-secret-access"],
      onTestFinished,
    );
    const [stale, authentication] = credentials("shared", { bearerToken: "stale" });
    const kind = "ClusterTriggerAuthentication";
    const metadata = { name: "shared", annotations: { "plimsoll.dev/allowed-namespaces": space.namespace } };
    await cluster.apply([stale, { ...authentication, kind, metadata }], { namespace: "plimsoll" });
    await space.apply(
      externalMetric("depth", {
        ...world.trigger("restricted"),
        authenticationRef: { kind, name: "shared" },
      }),
    );
    await untilRefused();
    await cluster.apply(secret("shared", { bearerToken: token }), { namespace: "plimsoll" });
    await untilServed(20_000);
    expect(replica.logs()).not.toMatch("RBAC does not let");
  },
);

test.concurrent(
  "status says that a store is down while its last value serves",
  async ({ onTestFinished }) => {
    const { cluster, backend, token } = world;
    let isSealed = false;
    const vault = createServer(({ url }, response) => {
      const data = url.endsWith("/lookup-self") ? { ttl: 0 } : { token };
      response
        .writeHead(isSealed ? 503 : 200)
        .end(JSON.stringify(isSealed ? { errors: ["Vault is sealed"] } : { data }));
    });
    await once(vault.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => vault.close().closeAllConnections());
    const space = await openNamespace(cluster, "vault");
    const hashiCorpVault = {
      address: `http://127.0.0.1:${vault.address().port}`,
      authentication: "token",
      credential: { token: "given" },
      secrets: [{ parameter: "bearerToken", path: "old/backend", key: "token" }],
    };
    backend.set("stored", 5);
    await space.apply(
      { ...credentials("backend", {})[1], spec: { hashiCorpVault } },
      externalMetric("depth", world.trigger("stored")),
    );
    const values = () =>
      Promise.all(world.replicas.map(async (it) => (await it.query(space.namespace, "depth")).value));
    await until("both replicas serve it", async () => `${await values()}` === "5,5");
    isSealed = true;
    await until(
      "status has a warning",
      async () =>
        /its last value is in use/.test((await space.get("ExternalMetric", "depth")).status.warnings),
      { interval: 500 },
    );
    expect(await values()).toEqual([5, 5]);
    const { stdout } = await plimsoll([
      "explain",
      "depth",
      "-n",
      space.namespace,
      "--kubeconfig",
      cluster.kubeconfig,
    ]);
    expect(stdout).toMatch(/warning: .*its last value is in use/);
  },
);
