import fc from "fast-check";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { parseConnection } from "../../../scalers/azure-servicebus/endpoint.js";
import { azureServiceBus } from "../../../scalers/azure-servicebus/index.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { MetricError } from "../../../scalers/contract/index.js";
import { azureTokens } from "../../../scalers/kit/azure/tokens.js";
import { startEntra, startServiceBus, trustStandIns } from "../../lab/service-bus.js";
import { metricNameOf, open, readValue } from "../../lab/triggers.js";
import { until } from "../../lab/wait.js";

let bus, entra, distrust;
beforeAll(async () => {
  distrust = await trustStandIns();
  entra = await startEntra();
  bus = await startServiceBus({ entra });
  for (const [name, value] of Object.entries(entra.env)) vi.stubEnv(name, value);
});
beforeEach(() => {
  bus.queues = { orders: 12, "orders-eu": 5, "old-orders": 900, "shop/Idle": 0 };
  bus.topics = { events: { audit: 3, mail: 40 }, quiet: {} };
  bus.tamper = (answer) => answer;
  entra.refusing = false;
});
afterAll(() => {
  distrust();
  bus.stop();
  entra.stop();
  vi.unstubAllEnvs();
});

const read = (metadata, connection = bus.connection) =>
  readValue(azureServiceBus, { metadata, auth: { connection } });
const regex = { useRegex: "true" };

test.each([
  [{ queueName: "orders" }, 12],
  [{ queueName: "shop/Idle" }, 0],
  [{ topicName: "events", subscriptionName: "mail" }, 40],
  [{ ...regex, queueName: "orders.*" }, 17],
  [{ ...regex, queueName: "orders|eu" }, 12],
  [{ ...regex, queueName: "(?i)ORDERS.*", operation: "avg" }, 8],
  [{ ...regex, topicName: "events", subscriptionName: ".*", operation: "max" }, 40],
])("%o has %d active messages", async (metadata, expected) => expect(await read(metadata)).toBe(expected));

test("a pattern that matches nothing is 0 only with ignoreNullValues", async () => {
  const pattern = { ...regex, topicName: "quiet", subscriptionName: ".*" };
  await expect(read(pattern)).rejects.toThrow("matches no entity");
  const metadata = { ...pattern, ignoreNullValues: "true" };
  const trigger = await open(azureServiceBus, { metadata, auth: { connection: bus.connection } });
  expect(await trigger.read()).toEqual({ samples: [{ value: 0 }], noData: true });
});

test("a pattern reads every page, up to a limit", async () => {
  bus.queues = Object.fromEntries(Array.from({ length: 250 }, (_, n) => [`q${n}`, 2]));
  expect(await read({ ...regex, queueName: "q\\d+" })).toBe(500);
  bus.queues = { q: 1 };
  const loop = '<link rel="next" href="https://a/?$skip=0"/></feed>';
  bus.tamper = ([status, body]) => [status, body.replace("</feed>", loop)];
  await expect(read({ ...regex, queueName: "none" })).rejects.toThrow("more than 101 pages");
  const trigger = await open(azureServiceBus, {
    metadata: { ...regex, queueName: "q" },
    auth: { connection: bus.connection },
  });
  expect(await trigger.read()).toEqual({ samples: [{ value: 1 }], lowerBound: true });
});

test.each([
  [{ queueName: "absent" }, "no entity at /absent"],
  [{ queueName: "events" }, "is a topic"],
  [{ topicName: "events", subscriptionName: "absent" }, "no entity at /events/Subscriptions/absent"],
  [{ ...regex, topicName: "absent", subscriptionName: ".*" }, "no entity at /absent/"],
  [{ ...regex, queueName: "(" }, "not a valid regular expression"],
])("%o is an error", (metadata, message) => expect(read(metadata)).rejects.toThrow(message));

test.each([
  [
    "no CountDetails",
    (body) => [200, body.replace(/<CountDetails.*?<\/CountDetails>/, "")],
    "no ActiveMessageCount",
  ],
  ["a count that is no number", (body) => [200, body.replace(">12<", ">many<")], "no ActiveMessageCount"],
  ["an empty body", () => [200, ""], "did not answer with XML"],
  [
    "another document",
    () => [200, "<html>hunter2</html>"],
    /^\S+ did not answer as Service Bus does; check the address and its path$/,
  ],
  ["a redirect", () => [302, "", { location: "https://127.0.0.1:1/" }], "redirect is not followed"],
  ["throttling", () => [429, ""], "429"],
  ["9 MiB", (body) => [200, body + " ".repeat(9 * 2 ** 20)], "larger than the limit"],
])("an answer with %s is an error", async (_name, change, message) => {
  bus.tamper = ([, body]) => change(body);
  await expect(read({ queueName: "orders" })).rejects.toThrow(message);
  await expect(read({ ...regex, queueName: "orders" })).rejects.toThrow(message);
});

test("takes a ready signature, and fails on an expired one or a wrong key", async () => {
  const metadata = { queueName: "orders" };
  const refusal = /^\S+ answered 401 Unauthorized; the key needs Manage rights[\w ,]+$/;
  expect(await read(metadata, bus.signedConnection(2 ** 32))).toBe(12);
  await expect(read(metadata, bus.signedConnection(1))).rejects.toThrow(refusal);
  await expect(read(metadata, bus.connection.replace(bus.key, "wrong"))).rejects.toThrow(refusal);
});

test("a connection string parses in any order, case and spacing, and no error quotes it", () => {
  const parses = fc.property(
    fc.base64String({ minLength: 8 }),
    fc.boolean(),
    fc.string(),
    (key, reversed, junk) => {
      const fields = [
        "endpoint = sb://a.example/",
        "SHAREDACCESSKEYNAME=n",
        `SharedAccessKey=${key}`,
        "EntityPath=q",
        "",
      ];
      const connection = (reversed ? fields.reverse() : fields).join("; ");
      expect(parseConnection(connection)).toEqual({ host: "a.example", credential: { keyName: "n", key } });
      const damaged = () => parseConnection(`Endpoint=${junk}SharedAccessKey=${key}`);
      expect(damaged).toThrow(MetricError);
      expect(damaged).not.toThrow(key);
    },
  );
  fc.assert(parses, { seed: 7, numRuns: 300 });
});

const identity = { podIdentity: { provider: "azure-workload" }, permissions: { podIdentity: true } };
const withIdentity = (fields) => ({ ...identity, podIdentity: { ...identity.podIdentity, ...fields } });
const located = { queueName: "q", namespace: "shop" };

test.each([
  [{ metadata: { queueName: "q", topicName: "t" } }, "set either queueName"],
  [{ metadata: { topicName: "t" } }, "set either queueName"],
  [{ metadata: { subscriptionName: "s" } }, "set either queueName"],
  [{ metadata: { queueName: "a/../b" } }, "not a Service Bus name"],
  [{ metadata: { ...regex, queueName: "*-parcels" } }, "not a valid regular expression"],
  [{ metadata: { queueName: "orders.*" } }, "needs useRegex"],
  [{ metadata: { queueName: "q", connection: "x" } }, "metadata.connection is not read"],
  [{ auth: { connection: "Endpoint=sb://a/" } }, "SharedAccessKeyName"],
  [{ auth: { connection: "Endpoint=sb://a;UseDevelopmentEmulator=true" } }, "UseDevelopmentEmulator"],
  [{ auth: { connection: "Endpoint=sb://169.254.1.1/;SharedAccessSignature=s" } }, "link-local"],
  [{ podIdentity: { provider: "aws" } }, "podIdentity aws is not supported"],
  [{ podIdentity: identity.podIdentity }, "--allow-pod-identity"],
  [{ ...identity, metadata: { ...located, namespace: "other.example/" } }, "without its domain"],
  [{ ...identity, metadata: { ...located, cloud: "Private" } }, "needs endpointSuffix"],
  [{ ...identity, metadata: { ...located, cloud: "Mars" } }, "cloud must be"],
  [
    withIdentity({ identityAuthorityHost: "https://login.microsoftonline.com.example/" }),
    "identityAuthorityHost must be",
  ],
  [withIdentity({ identityTenantId: "../x" }), "identityTenantId must be"],
])("refuses %j", (trigger, message) => {
  expect(() => prepareTestTrigger(azureServiceBus, { metadata: located, ...trigger })).toThrow(message);
});

test("a cloud chooses the domain, and may come with Microsoft's authority for it", () => {
  const trigger = withIdentity({ identityAuthorityHost: "https://login.microsoftonline.us/" });
  const metadata = { ...located, cloud: "azureUSGovernmentCloud" };
  expect(prepareTestTrigger(azureServiceBus, { ...trigger, metadata }).endpoint.server).toMatchObject({
    url: "https://shop.servicebus.usgovcloudapi.net",
    signing: { azure: { identity: { authorityHost: "https://login.microsoftonline.us" } } },
  });
});

test.each([
  ["AzureUSGovernment", "usgovcloudapi.net"],
  ["AzureCloud", "windows.net"],
])("the cloud may be called %s, as in the Azure CLI", (cloud, domain) => {
  const { endpoint } = prepareTestTrigger(azureServiceBus, { ...identity, metadata: { ...located, cloud } });
  expect(endpoint.server.url).toMatch(`https://shop.servicebus.${domain}`);
});

test.each([
  [{ queueName: "Orders" }, "azure-servicebus-Orders"],
  [{ topicName: "events", subscriptionName: "s" }, "azure-servicebus-events"],
  [{ ...regex, queueName: ".*" }, "azure-servicebus-queue-regex"],
  [{ ...regex, topicName: "events", subscriptionName: ".*" }, "azure-servicebus-topic-regex"],
])("%o is named %s", (metadata, name) => expect(metricNameOf(azureServiceBus, metadata)).toBe(name));

describe("workload identity", () => {
  const lastIssued = () => [...entra.issued.values()].at(-1);
  const openWith = (fields) =>
    open(azureServiceBus, { ...withIdentity(fields), metadata: { ...bus.location, queueName: "orders" } });

  test("exchanges the pod's token once for many reads", async () => {
    const before = entra.exchanges;
    const { value } = await openWith({});
    expect([...(await Promise.all([value(), value()])), await value()]).toEqual([12, 12, 12]);
    expect(entra.exchanges - before).toBe(1);
    expect(lastIssued()).toMatchObject({ tenant: "pod-tenant", clientId: "pod-client" });
  });

  test("podIdentity chooses the client and the tenant", async () => {
    expect(await (await openWith({ identityId: "reader", identityTenantId: "other" })).value()).toBe(12);
    expect(lastIssued()).toMatchObject({ tenant: "other", clientId: "reader" });
  });

  test("a refusal gives its code and not the pod's token", async () => {
    entra.refusing = true;
    const error = await (await openWith({})).value().catch((error) => error);
    expect(error.message).toContain("AADSTS70021");
    expect(error.message).not.toContain(entra.assertion);
  });

  test("a pod without the webhook's variables is told so", async () => {
    vi.stubEnv("AZURE_CLIENT_ID", "");
    onTestFinished(() => void vi.stubEnv("AZURE_CLIENT_ID", entra.env.AZURE_CLIENT_ID));
    await expect((await openWith({})).value()).rejects.toThrow("has no AZURE_CLIENT_ID");
  });

  test("a token serves while its renewal fails, but not once it has expired", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const source = azureTokens({}, "api://queue/.default");
    const token = () => source.get(new AbortController().signal);
    const first = await token();
    const before = entra.exchanges;
    entra.refusing = true;
    vi.advanceTimersByTime(57 * 60_000);
    expect(await token()).toBe(first);
    await until("a renewal is tried", () => entra.exchanges > before, { interval: 5 });
    vi.advanceTimersByTime(4 * 60_000);
    await expect(token()).rejects.toThrow("AADSTS70021");
    entra.refusing = false;
    const second = await token();
    expect(second).not.toBe(first);
    expect(entra.issued.get(second).scope).toBe("api://queue/.default");
  });
});
