import { expect, test } from "vitest";
import { artemisQueue } from "../../../scalers/activemq/artemis.js";
import { activemq } from "../../../scalers/activemq/classic.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf, valuesOf } from "../../lab/triggers.js";

const auth = { username: "a", password: "b" };
const queue = { brokerName: "b", brokerAddress: "a", queueName: "q" };

async function against(body) {
  const server = await recordingServer(() => ({ body }));
  const metadata = { ...queue, managementEndpoint: new URL(server.url).host };
  return { server, ...(await opened(artemisQueue, { metadata, auth })) };
}

test("sends the login, and the console's own address as the origin", async () => {
  const { server, value } = await against({ status: 200, value: 3 });
  expect(await value()).toBe(3);
  expect(server.requests[0].headers).toMatchObject({ authorization: "Basic YTpi", origin: server.url });
});

test("Artemis wakes for one message, unless the manifest says otherwise", () => {
  expect(valuesOf(artemisQueue, queue).activationQueueLength).toBe(0);
  expect(valuesOf(artemisQueue, { activationQueueLength: "10" }).activationQueueLength).toBe(10);
});

test.each([
  [{ status: 403 }, /corsHeader/],
  [{ status: 500 }, /^UNAVAILABLE/],
  [{ status: 200, value: null }, /did not answer as/],
])("%j under an HTTP 200 is an error", async (body, message) =>
  expect(await failureOf((await against(body)).read())).toMatch(message),
);

test.each([
  [activemq, { destinationName: "jobs" }, "activemq-jobs"],
  [
    activemq,
    { destinationName: "x", restAPITemplate: "http://a/read/d:b=c,destinationName=jobs/QueueSize" },
    "activemq-jobs",
  ],
  [artemisQueue, queue, "artemis-q"],
  [
    artemisQueue,
    { restApiTemplate: 'http://a/read/d:subcomponent=queues,queue="q"/MessageCount' },
    'artemis-"q"',
  ],
])("has KEDA's metric name, case %#", (scaler, metadata, name) =>
  expect(metricNameOf(scaler, metadata)).toBe(name),
);

test.each([
  [{ restAPITemplate: "http://a/api/jolokia/exec/d:destinationName=q/purge" }, /Jolokia read/],
  [{ restAPITemplate: "http://a/api/jolokia/exec/d%3Aa=b/op/read/d:a=b" }, /Jolokia read/],
  [{ restAPITemplate: "http://a/api/jolokia/read/d:a=b?p=/exec/d:a=b/purge" }, /Jolokia read/],
  [{ managementEndpoint: "https://a:8161" }, /must be host:port/],
  [{ managementEndpoint: "a:8161", brokerName: "b" }, /destinationName is required/],
])("refuses %j", (metadata, message) =>
  expect(() => prepareTestTrigger(activemq, { metadata, auth })).toThrow(message),
);
