// The stand-in answers as the Log Analytics query API's reference and Azure's SDK for Go have it.
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { azureLogAnalytics } from "../../../scalers/azure-log-analytics.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { startEntra, trustStandIns } from "../../lab/service-bus.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

let entra, distrust;
beforeAll(async () => void ([entra, distrust] = await Promise.all([startEntra(), trustStandIns()])));
afterAll(() => void [entra.stop(), distrust()]);

const base = {
  workspaceId: "w-1",
  query: 'Perf | where Name == "a&b"\n| count',
  tenantId: "tenant",
  clientId: "app",
};
const table = (columns, ...rows) => ({
  name: "PrimaryResult",
  columns: Object.entries(columns).map(([name, type]) => ({ name, type })),
  rows,
});
const result = (...args) => ({ body: { tables: [table(...args)] } });

async function against(answer, trigger) {
  const server = await recordingServer(() => answer);
  const metadata = { ...base, cloud: "private", logAnalyticsResourceURL: server.url };
  const auth = { clientSecret: entra.clientSecret, activeDirectoryEndpoint: entra.env.AZURE_AUTHORITY_HOST };
  const caller = () => entra.issued.get(server.requests[0].headers.authorization.replace("Bearer ", ""));
  return { server, caller, ...(await opened(azureLogAnalytics, { metadata, auth, ...trigger })) };
}

test("posts the query as the application, and reads the first number", async () => {
  const { server, caller, value } = await against(
    result({ MetricValue: "real", Threshold: "long" }, [2.5, 100]),
  );
  expect(await value()).toBe(2.5);
  expect(server.requests).toMatchObject([
    {
      method: "POST",
      url: { pathname: "/v1/workspaces/w-1/query" },
      body: JSON.stringify({ query: base.query }),
    },
  ]);
  expect(caller()).toEqual({ tenant: "tenant", clientId: "app", scope: `${server.url}/.default` });
});

test("an ExternalMetric gets each row, labelled with its text, and may use the pod's identity", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(entra.env)) vi.stubEnv(name, value);
  const pod = { auth: {}, podIdentity: { provider: "azure-workload" }, permissions: { podIdentity: true } };
  const { read, caller } = await against(
    result({ Queue: "string", count_: "long" }, ["mail", 3], ["video", 0]),
    { ...pod, series: "many" },
  );
  expect((await read()).samples).toEqual([
    { value: 3, labels: { Queue: "mail" } },
    { value: 0, labels: { Queue: "video" } },
  ]);
  expect(caller().clientId).toBe("pod-client");
});

const n = { n: "long" };
test.each([
  [{ body: { tables: [table(n, [1])], error: { code: "PartialError" } } }, /^UNAVAILABLE .*only in part/],
  [result(n), /no row/],
  [result(n, [1], [2]), /2 rows/],
  [result(n, [null]), /not a finite number/],
  [result({ n: "real" }, ["NaN"]), /not a finite number/],
  [result(n, [-1]), /below 0/],
  [result({ n: "string" }, ["1"]), /no column of numbers/],
  [{ body: { tables: [table(n, [1]), table(n, [2])] } }, /exactly one table/],
  [{ status: 403 }, /Log Analytics Reader/],
  [{ status: 429, headers: { "retry-after": "30" } }, /rate limit/],
])("%j is an error", async (answer, message) =>
  expect(await failureOf((await against(answer)).read())).toMatch(message),
);

const prepare = (metadata) =>
  prepareTestTrigger(azureLogAnalytics, { metadata: { ...base, clientSecret: "s", ...metadata } });

test.each([
  [{}, "https://api.loganalytics.io", "https://login.microsoftonline.com"],
  [
    { cloud: "azureUSGovernmentCloud", timeout: "1000" },
    "https://api.loganalytics.us",
    "https://login.microsoftonline.us",
  ],
  [
    {
      cloud: "private",
      logAnalyticsResourceURL: "https://logs.test",
      activeDirectoryEndpoint: "https://other.test",
    },
    "https://logs.test",
    "https://login.microsoftonline.com",
  ],
])("%j reads from %s and logs in at %s", (metadata, url, authorityHost) =>
  expect(prepare(metadata).endpoint.server).toMatchObject({
    url,
    signing: { azure: { identity: { authorityHost } } },
  }),
);

test.each([
  ...["tenantId", "clientId", "clientSecret", "workspaceId", "query"].map((name) => ({ [name]: "" })),
  ...[
    { activationThreshold: "A" },
    { timeout: "-1" },
    { timeout: "a" },
    { cloud: "azureGermanCloud" },
    { cloud: "private" },
  ],
])("%j is refused", (metadata) =>
  expect(() => prepare(metadata)).toThrow(new RegExp(Object.keys(metadata)[0], "i")),
);

test("has KEDA's metric name", () =>
  expect(metricNameOf(azureLogAnalytics, base)).toBe("azure-log-analytics-w-1"));
