// The names and the verdicts that KEDA 2.20.2 gives such triggers.
import { describe, expect, test } from "vitest";
import { scaledObjectKind } from "../../../src/rules/definition-kinds.js";
import { credentials, deployment, scaledObject } from "../../lab/objects.js";
import { servedFrom } from "../catalog/served-from.js";

const influx = { serverURL: "https://influx.test", query: "q", thresholdValue: "1" };

/** A valid trigger, its metric's name, and changes to its metadata that make it invalid. */
const TRIGGERS = [
  [
    "beanstalkd",
    { server: "queue:11300", tube: "mail.out+eu", value: "1" },
    {},
    "mail-out-2Beu",
    [
      { server: "" },
      { tube: "" },
      { value: "" },
      { value: "many" },
      { activationValue: "x" },
      { timeout: "-1" },
    ],
  ],
  [
    "ibmmq",
    { host: "https://mq.test/mqsc", queueName: "App.In, B" },
    { username: "a", password: "b" },
    "App-In",
    [{ host: "mq.test" }, { queueName: "" }, { operation: "min" }, { queueDepth: "x" }, { unsafeSsl: "x" }],
  ],
  [
    "influxdb",
    { ...influx, organizationName: "my_org" },
    {},
    "my_org",
    [{ organizationName: "" }, { thresholdValue: "" }, { influxVersion: "1" }, { authToken: "t" }],
  ],
  [
    "influxdb",
    { ...influx, influxVersion: "3", database: "db", metricKey: "n", queryType: "flightsql" },
    {},
    "db",
    [{ database: "" }, { metricKey: "" }, { queryType: "flux" }],
  ],
  [
    "mssql",
    { host: "sql.test", query: "SELECT 1", targetValue: "1" },
    {},
    undefined,
    [{ host: "" }, { query: "" }, { targetValue: "" }],
  ],
  [
    "dynatrace",
    { query: "q", threshold: "1", queryPollingWait: "30m" },
    { host: "https://dt.test", token: "t" },
    undefined,
    [{ query: "" }, { metricSelector: "m" }, { from: "now-1h" }, { threshold: "" }],
  ],
];

describe.for(TRIGGERS)("%s with %j", ([type, metadata, auth, name, faults]) => {
  async function resolve(change) {
    const trigger = { type, metadata: { ...metadata, ...change }, authenticationRef: { name: "login" } };
    const { catalog } = servedFrom([
      credentials("login", auth),
      deployment("app"),
      scaledObject("app", [trigger]),
    ]);
    const { problem, triggers } = await catalog.find(scaledObjectKind, "default", "app");
    return { metricName: triggers[0]?.metricName, fault: problem ?? triggers[0].error?.message };
  }

  test("has KEDA's metric name", async () =>
    expect(await resolve()).toEqual({ metricName: ["s0", type, name].filter(Boolean).join("-") }));

  test.for(faults)("is refused with %j", async (change) =>
    expect((await resolve(change)).fault).toContain(Object.keys(change)[0]),
  );
});
