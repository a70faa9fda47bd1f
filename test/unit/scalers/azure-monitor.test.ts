// The stand-in answers as the reference for Metrics - List, version 2024-02-01, says.
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { azureMonitor } from "../../../scalers/azure-monitor.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { startEntra, trustStandIns } from "../../lab/service-bus.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

let entra, distrust;
beforeAll(async () => void ([entra, distrust] = await Promise.all([startEntra(), trustStandIns()])));
afterAll(() => void [entra.stop(), distrust()]);

const base = {
  ...{
    subscriptionId: "sub",
    resourceGroupName: "my group",
    resourceURI: "Microsoft.ServiceBus/namespaces/shop",
  },
  ...{
    metricName: "ActiveMessages",
    metricAggregationType: "Average",
    tenantId: "tenant",
    activeDirectoryClientId: "app",
  },
};
const series = (entity, ...data) => ({
  metadatavalues: [{ name: { value: "entityname", localizedValue: "Entity" }, value: entity }],
  data: data.map((point) => ({ timeStamp: "2025-01-01T00:00:00Z", ...point })),
});
const metric = (timeseries, errorCode = "Success") => ({ body: { value: [{ timeseries, errorCode }] } });

async function against(answer, metadata, trigger) {
  const server = await recordingServer(() => answer);
  const cloud = {
    cloud: "Private",
    azureResourceManagerEndpoint: server.url,
  };
  const auth = {
    activeDirectoryClientPassword: entra.clientSecret,
    activeDirectoryEndpoint: entra.env.AZURE_AUTHORITY_HOST,
  };
  const caller = () => entra.issued.get(server.requests[0].headers.authorization.replace("Bearer ", ""));
  return {
    server,
    caller,
    ...(await opened(azureMonitor, { metadata: { ...base, ...cloud, ...metadata }, auth, ...trigger })),
  };
}

test("gives each series its latest value and its dimensions", async () => {
  const answer = metric([
    series("a", { average: 1 }, { average: 2.5, total: 9 }, {}),
    series("b", { average: 4 }, { average: 0 }),
  ]);
  const metadata = { metricFilter: "EntityName eq '*'", metricAggregationInterval: "1:2:3" };
  const { server, read, caller } = await against(answer, metadata, { series: "many" });
  expect((await read({ now: () => Date.parse("2025-01-01T12:00:00Z") })).samples).toEqual([
    { value: 2.5, labels: { entityname: "a" } },
    { value: 0, labels: { entityname: "b" } },
  ]);
  const [{ url }] = server.requests;
  expect(url.pathname).toBe(
    "/subscriptions/sub/resourceGroups/my%20group/providers/Microsoft.ServiceBus/namespaces/shop/providers/Microsoft.Insights/metrics",
  );
  expect(Object.fromEntries(url.searchParams)).toEqual({
    ...{ "api-version": "2024-02-01", metricnames: "ActiveMessages", aggregation: "Average" },
    ...{
      $filter: "EntityName eq '*'",
      top: "1000",
      timespan: "2025-01-01T10:54:57.000Z/2025-01-01T12:00:00.000Z",
    },
  });
  expect(caller()).toEqual({ tenant: "tenant", clientId: "app", scope: `${server.url}/.default` });
});

test.each([
  [[900, 950, 920, 0, 0], {}, 920],
  [[900, 950, 920, 0, 0], { metricAggregationType: "Total" }, 920],
  [[900, 950, 920, 930, 300], { metricAggregationType: "Total" }, 930],
  [[900, 950, 920, 930, 300], {}, 300],
  [[0, 0, 0, 0, 40], {}, 40],
  [[900, 0, 0, 0, 0], {}, 0],
  [[900, 950, 920, 0, 0], { metricEndTimeOffset: "0" }, 0],
])("the last five minutes %j with %j read as %i", async (values, metadata, expected) => {
  const points = values.map((value, at) => ({
    timeStamp: `2025-01-01T11:5${5 + at}:00Z`,
    average: value,
    total: value,
  }));
  const { value } = await against(metric([series("a", ...points)]), metadata);
  expect(await value({ now: () => Date.parse("2025-01-01T12:00:00Z") })).toBe(expected);
});

test("metadata cannot say where a TriggerAuthentication's secret goes", async () => {
  const elsewhere = { activeDirectoryEndpoint: entra.env.AZURE_AUTHORITY_HOST };
  await expect(against({}, elsewhere)).rejects.toThrow("move it to the TriggerAuthentication");
  const own = { ...elsewhere, activeDirectoryClientPasswordFromEnv: "SECRET" };
  const { value } = await against(metric([series("a", { average: 3 })]), own, {
    env: { SECRET: entra.clientSecret },
  });
  expect(await value()).toBe(3);
});

test("logs in with the pod's identity", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(entra.env)) vi.stubEnv(name, value);
  const trigger = {
    auth: {},
    podIdentity: { provider: "azure-workload" },
    permissions: { podIdentity: true },
  };
  const { value, caller } = await against(
    metric([series("a", { total: 3 })]),
    { metricAggregationType: "Total" },
    trigger,
  );
  expect([await value(), caller().clientId]).toEqual([3, "pod-client"]);
});

test.each([
  ["no series", metric([]), /no value in the last 480 s/],
  ["no point of that aggregation", metric([series("a", { total: 1 })]), /no value/],
  ["an error beside data", metric([series("a", { average: 1 })], "InvalidSeries"), /reports an error/],
  [
    "as many series as were asked for",
    metric(Array(1000).fill(series("a", { average: 1 }))),
    /narrow metricFilter/,
  ],
  ["no metric", { body: { value: [] } }, /exactly one/],
  ["a rate limit", { status: 429, headers: { "retry-after": "60" } }, /^UNAVAILABLE .*rate limit/],
])("%s is an error", async (_name, answer, message) =>
  expect(await failureOf((await against(answer)).read())).toMatch(message),
);

test.each([
  [{ resourceURI: "a/b" }, /three parts/],
  [{ metricAggregationInterval: "5m" }, /such as 0:5:0/],
  [{ tenantId: "" }, /set tenantId/],
])("%j is refused", (metadata, message) => expect(against({}, metadata)).rejects.toThrow(message));

test("has KEDA's metric name, and stays within its cloud", () => {
  expect(metricNameOf(azureMonitor, base)).toBe("azure-monitor-ActiveMessages");
  const metadata = { ...base, cloud: "AzureChinaCloud", activeDirectoryClientPassword: "p" };
  expect(prepareTestTrigger(azureMonitor, { metadata }).endpoint.server).toMatchObject({
    url: "https://management.chinacloudapi.cn",
    signing: { azure: { identity: { authorityHost: "https://login.chinacloudapi.cn" } } },
  });
});
