import { azureScope, inCloud } from "./kit/azure/clouds.js";
import { azureLoginOf, azureLoginParameters, exampleAzureLogin } from "./kit/azure/login.js";
import { uncheckedList } from "./kit/http/answers.js";
import { mapInTurns } from "./kit/in-turns.js";
import {
  defineHttpScaler,
  flag,
  httpUrl,
  listOf,
  measurementOf,
  MetricError,
  misconfigured,
  SLOW_API_TIMEOUT_MS,
  text,
  thresholdParameters,
  toMetricValue,
  urlPath,
  z,
} from "./kit/index.js";

const NUMERIC = ["int", "long", "real", "decimal"];

const table = z.object({
  columns: listOf(z.object({ name: z.string(), type: z.string() })),
  rows: listOf(uncheckedList),
});
const answer = z.object({ tables: listOf(table), error: z.unknown().optional() });

const remedies = {
  400: "check query in the workspace's editor",
  403: "give the identity the role Log Analytics Reader",
  404: "check workspaceId",
};

export const azureLogAnalytics = defineHttpScaler({
  type: "azure-log-analytics",
  service: "Log Analytics",
  parameters: {
    workspaceId: { schema: text(), from: ["auth", "metadata", "env"], doc: "The workspace's ID." },
    query: { schema: text(), doc: "A Kusto query that gives one number." },
    ...thresholdParameters,
    ...azureLoginParameters,
    logAnalyticsResourceURL: { schema: httpUrl().optional(), doc: "Required when `cloud` is `Private`." },
    unsafeSsl: { schema: flag().default(false), doc: "Do not verify the workspace's server." },
  },
  // One identity may make 200 queries in 30 s.
  minIntervalMs: 15_000,
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  workInProgress: () => "unknown",
  metricName: ({ workspaceId }) => workspaceId && `azure-log-analytics-${workspaceId}`,
  differences: [
    { text: "a result that Azure marks as partial is an error, where KEDA reads it" },
    { text: "an application logs in at its own cloud, where KEDA uses the operator's default" },
    { text: "a query is read at most every 15 s, where KEDA reads it at each poll and each HPA sync" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: {
        workspaceId: "w",
        query: "print 1",
        cloud: "Private",
        logAnalyticsResourceURL: `https://127.0.0.1:${port}`,
      },
      auth: exampleAzureLogin(port, secret),
    },
  ],

  prepare(values, trigger) {
    const { workspaceId, query, cloud, logAnalyticsResourceURL, unsafeSsl } = values;
    const url = inCloud(cloud, "logAnalytics", { logAnalyticsResourceURL });
    const signing = { azure: { identity: azureLoginOf(values, trigger), scope: azureScope(url) } };
    return {
      server: { url, signing, tls: { unsafeSsl }, rationed: true },
      query: { path: urlPath`/v1/workspaces/${workspaceId}/query`, query, series: trigger.series },
    };
  },

  async read(api, { path, query, series }, { account }) {
    const { tables, error } = await api.json(answer, { path, json: { query }, remedies });
    // A query that fails in part is answered with 200 and the rows that it got to.
    if (error) throw new MetricError("UNAVAILABLE", "Log Analytics answered only in part; narrow the query");
    if (!tables[0] || tables.length > 1) throw misconfigured("the query must give exactly one table");
    const { columns, rows } = tables[0];
    if (series === "one" && rows.length > 1)
      throw misconfigured(`the query gives ${rows.length} rows and not one; end it with summarize`);
    const column = columns.findIndex(({ type }) => NUMERIC.includes(type));
    if (column < 0 && rows.length > 0) throw misconfigured("the query gives no column of numbers");

    const texts = columns.flatMap(({ name, type }, at) => (type === "string" ? { name, at } : []));
    const samples = await mapInTurns(rows, account, (row) => ({
      value: toMetricValue(row[column], "the query's result"),
      labels: Object.fromEntries(
        texts.filter(({ at }) => typeof row[at] === "string").map(({ name, at }) => [name, String(row[at])]),
      ),
    }));
    if (samples.some(({ value }) => value < 0)) throw misconfigured("the query's result is below 0");
    return measurementOf(samples, "the query gives no row; if that means 0, end it with summarize");
  },
});
