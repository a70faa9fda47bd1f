// The schemas that ship for editors and kubeconform, judged by an independent validator.
import Ajv from "ajv";
import { expect, test } from "vitest";
import { jsonSchemas } from "../../../apiservice/schemas.js";
import { allBuiltInScalers } from "../../../scalers/built-in.js";
import {
  credentials,
  deployment,
  externalMetric,
  scaledJob,
  scaledObject,
  scalingSchedule,
} from "../../lab/objects.js";

const ajv = new Ajv({ allErrors: true });
for (const [path, schema] of Object.entries(await jsonSchemas()))
  ajv.addSchema(JSON.parse(JSON.stringify(schema)), path);

function errorsIn(object) {
  ajv.validate("all.json", JSON.parse(JSON.stringify(object)));
  const errors = (ajv.errors ?? []).filter(({ keyword }) => keyword !== "if");
  return errors.map(({ dataPath, params }) => `${dataPath} ${Object.values(params)}`).join();
}

const prometheus = (metadata) => ({
  type: "prometheus",
  metadata: { serverAddress: "http://prometheus", query: "up", threshold: 5, ...metadata },
});

test("every scaler's examples pass, in each kind", async () => {
  for (const { type, examples } of await allBuiltInScalers())
    for (const { metadata } of examples({ port: 1, secret: "x" })) {
      const trigger = { type, metadata };
      const objects = [scaledObject("a", [trigger]), scaledJob("a", [trigger]), externalMetric("a", trigger)];
      expect([type, objects.map(errorsIn)]).toEqual([type, ["", "", ""]]);
    }
});

test.for([
  ["a plug-in's type", scaledObject("a", [{ type: "nginx", metadata: { anything: "1" } }])],
  [
    "a cpu trigger",
    scaledObject("a", [{ type: "cpu", metricType: "Utilization", metadata: { value: "60" } }]),
  ],
  ["a null from Helm", scaledObject("a", [prometheus()], { cooldownPeriod: null, fallback: null })],
  ["a TriggerAuthentication", credentials("db", { connection: "x" })[1]],
  ["a schedule", scalingSchedule("a", [{ name: "a", until: "2027-01-05T08:00:00Z", pause: true }])],
  ["another product's kind", deployment("a")],
])("%s passes", ([, object]) => expect(errorsIn(object)).toBe(""));

test.for([
  [
    "a misspelt parameter",
    scaledObject("a", [prometheus({ treshold: "1" })]),
    ".spec.triggers[0].metadata treshold",
  ],
  [
    "a missing parameter",
    scaledJob("a", [prometheus({ query: undefined })]),
    ".spec.triggers[0].metadata query",
  ],
  ["an ExternalMetric's parameter", externalMetric("a", prometheus({ qurey: "up" })), ".spec.metadata qurey"],
  ["a misspelt field", scaledObject("a", [prometheus()], { poolingInterval: 1 }), ".spec poolingInterval"],
  [
    "a quoted count",
    scaledObject("a", [prometheus()], { maxReplicaCount: "5" }),
    ".spec.maxReplicaCount integer,null",
  ],
])("%s fails", ([, object, expected]) => expect(errorsIn(object)).toBe(expected));
