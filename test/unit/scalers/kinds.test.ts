// Every built-in type, through the host, in each of the three kinds. The backend refuses the connection, so this
// shows that a read is reached and that its failure is not taken for a value. Each type's own tests check the values.
import { expect, test } from "vitest";
import { allBuiltInScalers, builtInScaler } from "../../../scalers/built-in.js";
import { externalMetricKind, scaledJobKind, scaledObjectKind } from "../../../src/rules/definition-kinds.js";
import { credentials, deployment, externalMetric, scaledJob, scaledObject } from "../../lab/objects.js";
import { servedFrom } from "../catalog/served-from.js";

const CLOSED_PORT = 1;

test.for(await allBuiltInScalers())("$type binds in all three kinds", async (scaler) => {
  const [{ metadata, auth = {}, backend }] = scaler.examples({ port: CLOSED_PORT, secret: "c2VjcmV0" });
  const target = Object.keys(scaler.parameters).find((name) => scaler.parameters[name].role === "target");
  const needed = target && !scaler.defaultTarget && { [target]: "1" };
  // An ExternalMetric has no workload to take variables from.
  const written = Object.entries({ ...needed, ...metadata }).filter(([key]) => !key.endsWith("FromEnv"));
  const trigger = {
    type: scaler.type,
    metadata: Object.fromEntries(written),
    authenticationRef: { name: "login" },
  };
  const { catalog, cache } = servedFrom([
    credentials("login", auth),
    deployment("app"),
    externalMetric("app", trigger),
    scaledObject("app", [trigger]),
    scaledJob("app", [trigger]),
  ]);
  for (const kind of [externalMetricKind, scaledObjectKind, scaledJobKind]) {
    const { problem, triggers } = await catalog.find(kind, "default", "app");
    expect([problem, triggers[0].error?.message]).toEqual([undefined, undefined]);
    const read = await cache.poll(triggers[0].binding, { arrivedAfter: -Infinity }).catch((error) => error);
    expect(read.name).toBe(backend === "none" ? undefined : "MetricError");
  }
});

test.for(["new-relic", "gcp-pubsub", "gcp-stackdriver", "aws-cloudwatch", "aws-dynamodb", "datadog"])(
  "%s has 30 s for a read, unless the trigger says otherwise",
  async (type) => {
    const [{ metadata, auth }] = (await builtInScaler(type)).examples({ port: CLOSED_PORT, secret: "s" });
    const metric = (name, more) =>
      externalMetric(name, {
        type,
        metadata: { ...metadata, ...more },
        authenticationRef: { name: "login" },
      });
    const { catalog } = servedFrom([
      credentials("login", auth),
      metric("unset"),
      metric("set", { timeout: "2s" }),
    ]);
    const timeoutOf = async (name) =>
      (await catalog.find(externalMetricKind, "default", name)).triggers[0].binding.timeoutMs;
    expect([await timeoutOf("unset"), await timeoutOf("set")]).toEqual([30_000, 2_000]);
  },
);

test("every built-in type says whether its value includes work in progress", async () => {
  const silent = (await allBuiltInScalers()).filter(
    (scaler) =>
      !["included", "omitted", "unknown"].includes(
        scaler.workInProgress?.({}, { wantsWorkInProgress: true }),
      ),
  );
  expect(silent.map(({ type }) => type)).toEqual([]);
});
