// One namespace reaches for credentials that are not its own, or for too many. The observer's is the healthy neighbour.
import { expect } from "vitest";
import { plimsoll } from "../../lab/command.js";
import { openNamespace } from "../../lab/namespace.js";
import { deployment, externalMetric, scaledObject, secret } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { besideHealthy } from "../beside-healthy.js";

const KIND = "ClusterTriggerAuthentication";
const ANNOTATION = "plimsoll.dev/allowed-namespaces";

/** Resolves once every replica's answer passes. */
const untilAllAnswer = ({ replicas }, { namespace }, name, passes) =>
  until(`each replica's answer for ${name} is as wanted`, async () => {
    const answers = await Promise.all(replicas.map((replica) => replica.query(namespace, name)));
    if (!answers.every(passes)) throw new Error(JSON.stringify(answers.map(({ body }) => body)));
    return true;
  });

export const anotherTeamsCredential = (world, postgres) =>
  besideHealthy(world, "borrower", async ({ tenant, wake }) => {
    const { cluster } = world;
    const owner = await openNamespace(cluster, "owner");
    await cluster.apply(secret("ledger", { url: postgres.url }), { namespace: "plimsoll" });
    await cluster.apply({
      apiVersion: "keda.sh/v1alpha1",
      kind: KIND,
      metadata: { name: "ledger" },
      spec: { secretTargetRef: [{ parameter: "connection", name: "ledger", key: "url" }] },
    });
    const trigger = (query) => ({
      type: "postgresql",
      metadata: { query, targetQueryValue: "1" },
      authenticationRef: { kind: KIND, name: "ledger" },
    });
    // A reading that is kept for long must not outlast the permission.
    for (const space of [owner, tenant])
      await space.apply(externalMetric("sum", { ...trigger("SELECT 7"), maxAge: "5m" }));
    const allow = (namespaces) =>
      cluster.patch(KIND, undefined, "ledger", { metadata: { annotations: { [ANNOTATION]: namespaces } } });
    const isServed = ({ value }) => value === 7;
    const refusal = new RegExp(`may not be used in namespace ${tenant.namespace}`);
    await untilAllAnswer(world, tenant, "sum", ({ body }) => refusal.test(body.message));
    await allow("*");
    await untilAllAnswer(world, tenant, "sum", isServed);

    await allow(`other,${owner.namespace}`);
    const confinedAt = performance.now();
    await untilAllAnswer(world, tenant, "sum", ({ body }) => refusal.test(body.message));
    // Nothing but the watch can have told them this soon.
    expect(performance.now() - confinedAt).toBeLessThan(10_000);
    await untilAllAnswer(world, owner, "sum", isServed);
    await tenant.untilCondition("ExternalMetric", "sum", "Ready", { status: "False", message: refusal });

    await tenant.apply(deployment("thief", 0), scaledObject("thief", [trigger("SELECT 3")]));
    await tenant.untilCondition("ScaledObject", "thief", "Ready", { status: "False", message: refusal });
    await wake();
    const explained = await plimsoll([
      "explain",
      "sum",
      "-n",
      tenant.namespace,
      "--kubeconfig",
      cluster.kubeconfig,
    ]);
    expect(explained.stdout).toMatch(new RegExp(`BROKEN +credentials[^]*${refusal.source}`));
    expect(await tenant.replicas("thief")).toBe(0);

    await allow(tenant.namespace);
    await untilAllAnswer(world, tenant, "sum", isServed);
    await tenant.untilReplicas("thief", 3);
  });

export const manyLargeSecrets = (world) =>
  besideHealthy(world, "hoarder", async ({ tenant, wake }) => {
    const names = Array.from({ length: 48 }, (_, index) => `large-${index}`);
    for (const name of names)
      await tenant.apply(secret(name, { token: "t", ballast: "x".repeat(1_000_000) }));
    await tenant.apply(
      {
        apiVersion: "keda.sh/v1alpha1",
        kind: "TriggerAuthentication",
        metadata: { name: "backend" },
        spec: { secretTargetRef: names.map((name) => ({ parameter: "bearerToken", name, key: "token" })) },
      },
      externalMetric("greedy", world.trigger("greedy")),
    );
    await untilAllAnswer(world, tenant, "greedy", ({ body }) =>
      body.message?.includes(`${tenant.namespace} holds the most`),
    );
    await wake();
  });
