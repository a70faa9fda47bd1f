import { once } from "node:events";
import { createServer } from "node:http";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { describeProblem } from "../../../scalers/contract/problem.js";
import { rabbitmq } from "../../../scalers/rabbitmq/index.js";
import { sampleOf } from "../../../scalers/rabbitmq/modes.js";
import { toValues } from "../../../src/readings/reading.js";
import { startEntra, trustStandIns } from "../../lab/service-bus.js";
import { recordingServer } from "../../lab/trigger-reads.js";
import { cautionsFor, metricNameOf, open, readValue, valuesOf } from "../../lab/triggers.js";

const prepare = (metadata, auth = {}, rest = {}) =>
  prepareTestTrigger(rabbitmq, {
    metadata: { host: "amqp://mq", queueName: "q", ...metadata },
    auth,
    ...rest,
  });

test.each([
  [{ host: "amqp://mq" }, { protocol: "amqp", host: "mq", port: 5672, vhost: "/", login: undefined }],
  [{ host: "amqps://[::1]/a%2Fb" }, { host: "::1", port: 5671, vhost: "a/b", tls: {} }],
  [{ host: "amqp://mq:1//" }, { port: 1, vhost: "/" }],
  [{ host: "amqp://mq/a", vhostName: "b" }, { vhost: "b" }],
  [
    { host: "http://u:p@mq:15672" },
    { base: "http://mq:15672", vhost: "/", login: { username: "u", password: "p" } },
  ],
  [{ host: "http://CORP\\worker:p@mq/" }, { base: "http://mq", login: { username: "CORP\\worker" } }],
  [{ host: "amqp://CORP\\worker:p@mq/" }, { host: "mq", login: { username: "CORP\\worker" } }],
  [{ host: "http://mq//" }, { base: "http://mq", vhost: "/" }],
  [{ host: "https://mq/rabbit/shop" }, { base: "https://mq/rabbit", vhost: "shop" }],
  [{ host: "https://mq/rabbit/" }, { base: "https://mq/rabbit", vhost: "/" }],
])("%o is %o", (metadata, endpoint) => expect(prepare(metadata).endpoint).toMatchObject(endpoint));

test("any password works once encoded, and no part of an unencoded one becomes the host or vhost", () => {
  const safe = fc.property(
    fc.string({ unit: "grapheme" }),
    fc.stringMatching(/^\d?[/?#@%:a]{0,4}$/),
    (password, raw) => {
      expect(prepare({ host: `amqp://u:${encodeURIComponent(password)}@mq` }).endpoint.login.password).toBe(
        password,
      );
      let outcome;
      try {
        const { host, vhost } = prepare({ host: `amqp://u:${raw}hunter2@mq` }).endpoint;
        outcome = `${host} ${vhost}`;
      } catch (error) {
        outcome = error.message;
      }
      expect(outcome).toMatch(/^mq \/$|percent-encode/);
      expect(outcome).not.toContain("hunter2");
    },
  );
  fc.assert(safe, { seed: 7, numRuns: 500 });
});

test.each([
  [{ host: "mq:5672" }, {}, "host must be an amqp"],
  [{ host: "amqp://169.254.1.1" }, {}, "link-local"],
  [{ protocol: "http" }, {}, "protocol is http, but host starts with amqp://"],
  [{}, { tls: "enable" }, "must start with amqps://"],
  [{ host: "amqps://mq" }, { cert: "x" }, "cert and key must be set together"],
  [{}, { username: "u" }, "username and password must be set together"],
  [{ mode: "QueueLength" }, {}, "mode and value must be set together"],
  [{ value: "5" }, {}, "mode and value must be set together"],
  [{ queueLength: "5", value: "5" }, {}, "one form only"],
  [{ mode: "MessageRate", value: "5" }, {}, "AMQP cannot serve mode MessageRate"],
  [{ useRegex: "true", excludeUnacknowledged: "true" }, {}, "excludeUnacknowledged or useRegex"],
  [{ pageSize: "501" }, {}, "from 1 to 500"],
  [{ queueName: "é".repeat(128) }, {}, "at most 255 bytes"],
  [{ host: "https://mq" }, { workloadIdentityResource: "api://mq" }, "needs podIdentity"],
])("refuses %j with %j", (metadata, auth, message) => expect(() => prepare(metadata, auth)).toThrow(message));

test("takes the older queueLength, and a mode with no target in an ExternalMetric", () => {
  expect(prepare({ queueLength: "7" }).query.mode).toBe("QueueLength");
  expect(valuesOf(rabbitmq, { queueLength: "7" }).value).toBe(7);
  expect(prepare({ host: "http://mq", mode: "MessageRate" }, {}, { series: "many" }).query.mode).toBe(
    "MessageRate",
  );
});

test("has KEDA's metric name, and warns of AMQP's blind spot", () => {
  expect(metricNameOf(rabbitmq, { queueName: "^a b.*~/é" })).toBe("rabbitmq-%5Ea+b.%2A~%2F%C3%A9");
  expect(cautionsFor(rabbitmq, { host: "amqp://mq" }).map(describeProblem)).toEqual([
    expect.stringContaining("unacknowledged"),
  ]);
  expect(cautionsFor(rabbitmq, { host: "http://mq" }).map(describeProblem)).toEqual([]);
});

test.each([
  ["MessageRate", [9, 2, 0], { value: 2, activity: 9 }],
  ["DeliverGetRate", [9, 2, 3], { value: 3, activity: 9 }],
  ["DeliverGetRate", [1, 0, 0], { value: 0, activity: 1 }],
  ["PublishedToDeliveredRatio", [0, 6, 4], { value: 1.5 }],
  ["PublishedToDeliveredRatio", [0, 6, 0], { value: 6, activity: Infinity }],
  ["PublishedToDeliveredRatio", [9, 0, 0], { value: 0, activity: Infinity }],
  ["PublishedToDeliveredRatio", [0, 0, 0], { value: 0, activity: 0 }],
  ["ExpectedQueueConsumptionTime", [98, 6, 4], { value: 25 }],
  ["ExpectedQueueConsumptionTime", [0, 0, 4], { value: 0 }],
  ["ExpectedQueueConsumptionTime", [0, 6, 4], { value: 0 }],
  ["ExpectedQueueConsumptionTime", [900, 1, 0], { value: 901, activity: Infinity }],
  ["ExpectedQueueConsumptionTime", [0, 0, 0], { value: 0, activity: 0 }],
])(
  "%s of messages, publish rate and delivery rate %j is %o",
  (mode, [messages, published, delivered], sample) => {
    expect(sampleOf(mode, { messages, published, delivered })).toEqual(sample);
  },
);

test("the host takes a stalled queue for active, whatever the activation", () => {
  const samples = [sampleOf("PublishedToDeliveredRatio", { messages: 9, published: 0, delivered: 0 })];
  expect(toValues({ samples }, { scaler: rabbitmq, series: "one" }).series[0].activity).toBe(Infinity);
});

describe("against a stand-in for the management API", () => {
  async function serve(answer) {
    const server = createServer((request, response) => response.end(JSON.stringify(answer(request))));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return { host: `http://127.0.0.1:${server.address().port}`, queueName: "q" };
  }
  const rate = { mode: "MessageRate", value: "1" };

  test.each([
    ["no count", {}, { name: "q" }, "gave no message count"],
    ["a null count", {}, { messages: null }, "did not answer as RabbitMQ"],
    [
      "a queue with no count beside empty ones",
      { useRegex: "true" },
      { page_count: 1, items: [{ messages: 0 }, {}] },
      "gave no message count",
    ],
    [
      "a queue that is down beside a full one",
      { useRegex: "true" },
      { page_count: 1, items: [{ messages: 1 }, { state: "down" }] },
      "gave no message count",
    ],
    ["endless pages", { useRegex: "true" }, { page_count: 101, items: [] }, "more than 100 pages"],
    ["no statistics", rate, { messages: 1 }, "reports no message rates"],
    [
      "rates turned off",
      rate,
      { messages: 1, messages_details: { rate: 0 }, rates_mode: "none" },
      "reports no message rates",
    ],
  ])("%s is an error", async (_name, change, answer, message) => {
    const metadata = { ...(await serve(() => answer)), ...change };
    await expect(readValue(rabbitmq, { metadata })).rejects.toThrow(message);
  });

  test("a queue that is too new to have a count does not hide the others' messages", async () => {
    const served = await serve(() => ({ page_count: 1, items: [{ messages: 900 }, { state: "running" }] }));
    const { read } = await open(rabbitmq, { metadata: { ...served, useRegex: "true" } });
    expect(await read()).toEqual({ samples: [{ value: 900 }], lowerBound: true });
  });

  test.each([
    ["minority", "a queue's state is minority, so its count may be old"],
    ["down", "a queue's state is down, so its count may be old"],
    ["flow", undefined],
  ])("the count of a queue in the state %s is a lower bound: %s", async (state, lowerBound) => {
    const { read } = await open(rabbitmq, { metadata: await serve(() => ({ messages: 0, state })) });
    expect(await read()).toEqual({ samples: [{ value: 0 }], lowerBound });
  });

  test("more pages than can be listed give a lower bound", async () => {
    const served = await serve(() => ({ page_count: 101, items: [{ messages: 2 }] }));
    const { read } = await open(rabbitmq, { metadata: { ...served, useRegex: "true" } });
    expect(await read()).toEqual({ samples: [{ value: 200 }], lowerBound: true });
  });

  test.each([
    [{}, true, 5, "included"],
    [{}, false, 3, "omitted"],
    [{ excludeUnacknowledged: "false" }, false, 5, "included"],
    [{ excludeUnacknowledged: "true" }, true, 3, "omitted"],
  ])(
    "%j, where work in progress is wanted: %s, reads %i",
    async (change, wantsWorkInProgress, value, declared) => {
      const metadata = { ...(await serve(() => ({ messages: 5, messages_ready: 3 }))), ...change };
      expect(await readValue(rabbitmq, { metadata, wantsWorkInProgress })).toBe(value);
      expect(rabbitmq.workInProgress(valuesOf(rabbitmq, metadata), { wantsWorkInProgress })).toBe(declared);
    },
  );

  test("a 308 within the server is followed, with the login", async () => {
    const { url, requests } = await recordingServer(({ url }) =>
      url.pathname.startsWith("/mq/")
        ? { body: { messages: 12 } }
        : { status: 308, headers: { location: `/mq${url.pathname}` } },
    );
    expect(
      await readValue(rabbitmq, { metadata: { host: url.replace("//", "//a:b@"), queueName: "q" } }),
    ).toBe(12);
    expect(requests[1].headers.authorization).toBe("Basic YTpi");
  });

  test("workload identity sends a token for the resource, with the operator's consent", async () => {
    onTestFinished(await trustStandIns());
    const entra = await startEntra();
    onTestFinished(entra.stop);
    for (const [name, value] of Object.entries(entra.env)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const scopeOf = ({ headers }) => entra.issued.get(headers.authorization.replace("Bearer ", "")).scope;
    const trigger = {
      metadata: await serve((request) => ({ messages: scopeOf(request) === "api://mq/.default" ? 4 : 0 })),
      auth: { workloadIdentityResource: "api://mq" },
      podIdentity: { provider: "azure-workload" },
    };
    await expect(readValue(rabbitmq, trigger)).rejects.toThrow("--allow-pod-identity");
    expect(await readValue(rabbitmq, { ...trigger, permissions: { podIdentity: true } })).toBe(4);
  });
});
