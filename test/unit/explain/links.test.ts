// The links whose verdict depends on an object's age or on the server's flags.
import { describe, expect, test } from "vitest";
import { scaledJobKind } from "../../../src/rules/definition-kinds.js";
import { checkDefinition } from "../../../src/diagnosis/explain/definition.js";
import { explainScaledJob } from "../../../src/diagnosis/explain/scaled-job.js";
import { checkController } from "../../../src/diagnosis/explain/server.js";
import { Chain } from "../../../src/diagnosis/explain/chain.js";
import { lookAtServer } from "../../../src/diagnosis/server.js";
import { scaledJob } from "../../lab/objects.js";

const FORBIDDEN = Symbol("forbidden");
const NOW = Date.parse("2030-01-01T00:00:00Z");
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
const LEASE = {
  metadata: { namespace: "plimsoll", name: "plimsoll-0a1b2c3d" },
  spec: { holderIdentity: "a" },
};
const KEDA_LEASE = { ...LEASE, metadata: { namespace: "keda", name: "operator.keda.sh" } };

/** The last link that `check` finds. */
async function lastLink(check, { leases = [LEASE], keda, stored = [] }) {
  const cluster = {
    now: () => NOW,
    client: { find: async () => undefined, pages: () => [{ items: [] }] },
    async list({ kind }, namespace) {
      if (kind !== "Lease") return [];
      const seen = namespace ? leases : keda;
      return seen === FORBIDDEN ? undefined : [seen ?? []].flat();
    },
    get: async () => undefined,
    isHeld: () => true,
    provider: async () => ({ isPlimsoll: true }),
    fetch: async ({ kind }) => stored.find((object) => object.kind === kind),
  };
  const chain = new Chain(cluster, "shop", await lookAtServer(cluster, {}), {});
  const found = await check(chain).then(
    () => chain.links.at(-1),
    (error) => error.found ?? Promise.reject(error),
  );
  return [found.state, found.link, ...found.details, found.remedy].join(" ");
}

describe("the controller of an object without status", () => {
  const unwatched = /^broken controller no controller runs it.* --watch-namespace covers shop/;
  test.for([
    ["is broken although another shard leads", {}, unwatched],
    ["is broken for a user who may not read Leases", { leases: FORBIDDEN, keda: FORBIDDEN }, unwatched],
    ["has time for a first poll", { age: 30 }, /^ok controller a leads/],
    ["is well once there is one", { status: { conditions: [{ type: "Ready" }] } }, /^ok controller a leads/],
    ["is first of all without a leader", { leases: [] }, /^broken controller no leader/],
    ["is KEDA's while that runs", { keda: KEDA_LEASE }, /^ok controller standing by/],
  ])("%s", async ([, { age = 600, status, ...seen }, expected]) => {
    const object = { metadata: { name: "app", creationTimestamp: ago(age) }, status };
    expect(await lastLink((chain) => checkController(chain, object), seen)).toMatch(expected);
  });
});

test.for([
  [
    "is broken once the readings stop",
    { time: ago(3_600) },
    30_000,
    /^broken controller .* no longer polled/,
  ],
  ["allows for the pace of status writes", { time: ago(700) }, 30_000, /^ok/],
  ["allows for a long pollingInterval", { time: ago(3_600) }, 3_600_000, /^ok/],
  ["is not blamed for a failing trigger", { time: ago(3_600), error: "refused" }, 30_000, /^ok/],
  ["is not blamed for a pause", { time: ago(3_600) }, undefined, /^ok/],
])("the controller of an object with status %s", async ([, report, pollMs, expected]) => {
  const object = {
    metadata: { name: "app" },
    status: { conditions: [{ type: "Ready" }], triggers: [report] },
  };
  expect(await lastLink((chain) => checkController(chain, object, pollMs), {})).toMatch(expected);
});

test.for([
  ["breaks the chain while Plimsoll runs it", undefined, /^broken controller cannot create/],
  ["is a leftover once KEDA runs it", KEDA_LEASE, /^(ok|unchecked) Jobs/],
])("an object's WriteBlocked %s", async ([, keda, expected]) => {
  const metadata = { timezone: "UTC", start: "0 8 * * *", end: "0 9 * * *", desiredReplicas: "1" };
  const object = {
    ...scaledJob("app", [{ type: "cron", metadata }]),
    metadata: { name: "app", namespace: "shop" },
    status: { conditions: [{ type: "WriteBlocked", status: "True", message: "cannot create the Job" }] },
  };
  expect(await lastLink((chain) => explainScaledJob(chain, object), { keda })).toMatch(expected);
});

describe("the server's word", () => {
  const authenticationRef = { kind: "ClusterTriggerAuthentication", name: "db" };
  const plugIn = { type: "nginx", metadata: {} };
  const shared = {
    type: "postgresql",
    metadata: { query: "select 1", targetQueryValue: "1" },
    authenticationRef,
  };
  const secretTargetRef = [{ parameter: "connection", name: "db", key: "url" }];
  const stored = [
    {
      apiVersion: "keda.sh/v1alpha1",
      kind: authenticationRef.kind,
      metadata: { name: "db", annotations: { "plimsoll.dev/allowed-namespaces": "*" } },
      spec: { secretTargetRef },
    },
  ];
  const says = (reason, message, observedGeneration = 2) => ({
    observedGeneration,
    conditions: [{ type: "Ready", status: "False", reason, message }],
  });
  const down = says("TriggerError", "ECONNREFUSED");

  test.for([
    ["clears a plug-in whose backend is down", plugIn, down, /^ok credentials/],
    [
      "leaves its credentials to the reading",
      { ...plugIn, authenticationRef },
      down,
      /^unchecked credentials/,
    ],
    [
      "names a plug-in's invalid parameter",
      plugIn,
      says("ScaledJobCheckFailed", "url is required"),
      /^broken definition .* used url is required Correct/,
    ],
    [
      "does not count from before an edit",
      plugIn,
      says("TriggerError", "", 1),
      /^broken definition .*"nginx" is not supported/,
    ],
    ["clears a Secret that it finds in another namespace", shared, down, /^unchecked credentials/],
    [
      "confirms a Secret that it lacks too",
      shared,
      { ...down, triggers: [{ metric: "s0-postgresql", error: "in any words", code: "reference" }] },
      /^broken credentials/,
    ],
  ])("%s", async ([, trigger, status, expected]) => {
    const object = {
      ...scaledJob("app", [trigger]),
      metadata: { namespace: "shop", name: "app", generation: 2 },
      status,
    };
    expect(await lastLink((chain) => checkDefinition(chain, scaledJobKind, object), { stored })).toMatch(
      expected,
    );
  });
});
