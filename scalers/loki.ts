import { readAnswer } from "./kit/http/prometheus-answer.js";
import {
  defineHttpScaler,
  flag,
  header,
  httpAuth,
  httpAuthCautions,
  httpAuthParameters,
  httpUrl,
  SLOW_API_TIMEOUT_MS,
  text,
  thresholdParameters,
} from "./kit/index.js";
import { doubtAboutSilence } from "./kit/logql.js";

/** As in KEDA, the address may already end in the query's path, or be the start of it. */
function queryUrl(serverAddress: string): string {
  const url = new URL(serverAddress);
  const prefix = url.pathname
    .replace(/\/+$/, "")
    .replace(/\/loki\/api\/v1\/query$|^\/loki(\/api(\/v1)?)?$/, "");
  url.pathname = `${prefix}/loki/api/v1/query`;
  return url.href;
}

export const loki = defineHttpScaler({
  type: "loki",
  service: "Loki",
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  parameters: {
    serverAddress: { schema: httpUrl(), doc: "The server, with any path that comes before `/loki/api/v1`." },
    query: { schema: text(), doc: "A LogQL metric query." },
    ...thresholdParameters,
    tenantName: { schema: text().optional(), doc: "Sent as the header `X-Scope-OrgID`." },
    ignoreNullValues: {
      schema: flag().optional(),
      externalMetricDefault: "false",
      doc: "Read no series, NaN and infinity as 0. Otherwise they are errors. Unset, they are 0 if the query's streams exist and logs still arrive.",
    },
    ...httpAuthParameters(),
  },
  cautions: httpAuthCautions,
  differences: [
    {
      text: "no series is an error if a stream selector has matched no log for 7 days, or if no logs arrive while the workload runs, where KEDA reads 0",
      parameter: "ignoreNullValues",
      when: ({ has }) => !has("ignoreNullValues"),
    },
    { text: "a log query is an error, where KEDA may read 0", remedy: "wrap it in count_over_time()" },
    { text: "a scalar result is read, where KEDA fails" },
    {
      text: "ca, cert and key are used, where KEDA ignores them",
      when: ({ has }) => has("ca") || has("cert"),
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { serverAddress: `http://127.0.0.1:${port}`, query: "vector(1)", authModes: "bearer" },
      auth: { bearerToken: secret },
    },
  ],

  prepare(values, { series }) {
    const { serverAddress, tenantName, query, ignoreNullValues } = values;
    const auth = httpAuth(values);
    const headers = { ...auth.headers, ...(tenantName && header("tenantName", "x-scope-orgid", tenantName)) };
    return {
      server: { ...auth, url: queryUrl(serverAddress), headers },
      query: { query, ignoreNullValues, series },
    };
  },

  async read(api, { query, ignoreNullValues, series }, context) {
    const response = await api.text({
      search: { query },
      remedies: { 400: "check that query is valid LogQL" },
    });
    const measured = await readAnswer(response, context.account, ignoreNullValues ?? true, "Loki", series);
    if (!measured.noData || ignoreNullValues !== undefined) return measured;
    return { ...measured, doubt: await doubtAboutSilence(api, query, context) };
  },
});
