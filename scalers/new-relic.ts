import { mapInTurns } from "./kit/in-turns.js";
import {
  defineHttpScaler,
  flag,
  header,
  httpUrl,
  integer,
  listOf,
  MetricError,
  misconfigured,
  parsed,
  SLOW_API_TIMEOUT_MS,
  text,
  thresholdParameters,
  z,
} from "./kit/index.js";

const HOSTS = new Map([
  ["US", "api.newrelic.com"],
  ["EU", "api.eu.newrelic.com"],
  ["JP", "api.jp.newrelic.com"],
  ["STAGING", "staging-api.newrelic.com"],
]);
const region = parsed("one of US, EU, JP, Staging", (value) =>
  HOSTS.has(value.toUpperCase()) ? value.toUpperCase() : undefined,
);

const GRAPHQL = `query ($account: Int!, $nrql: Nrql!) {
  actor { account(id: $account) { nrql(query: $nrql) { results metadata { facets } } } }
}`;

const failureSchema = z.object({
  errors: listOf(
    z.object({ extensions: z.object({ errorClass: z.string().nullish() }).nullish() }),
  ).nullish(),
  data: z.unknown().optional(),
});
// `z.record` would copy each row.
const rowSchema = z.custom<Record<string, unknown>>((row) => row instanceof Object && !Array.isArray(row));
const resultSchema = z.object({
  results: listOf(rowSchema),
  metadata: z.object({ facets: listOf(z.string()).nullish() }).nullish(),
});
const dataSchema = z.object({ actor: z.object({ account: z.object({ nrql: resultSchema }) }) });

const PASSING_FAULTS = ["TIMEOUT", "SERVER_ERROR", "INTERNAL_SERVER_ERROR", "TOO_MANY_REQUESTS"];
// New Relic adds these to a row by itself.
const NOT_SELECTED = ["facet", "timestamp", "beginTimeSeconds", "endTimeSeconds", "inspectedCount"];

/** Undefined where the function had no data. */
function numberIn(row: Record<string, unknown>, facets: readonly string[]): number | undefined {
  const cells = Object.entries(row)
    .filter(([name]) => !NOT_SELECTED.includes(name) && !facets.includes(name))
    // percentile() puts its number one level down.
    .flatMap(([, cell]): unknown[] => (cell instanceof Object ? Object.values(cell) : [cell]));
  const numbers = new Set(cells.filter((cell) => typeof cell === "number"));
  if (numbers.size === 1 || cells.every((cell) => cell === null)) return [...numbers][0];
  throw misconfigured(`a row of the result has ${numbers.size} numbers; make nrql select exactly one`);
}

/** A TIMESERIES has a row for each span of time, oldest first. This keeps each facet's newest that has data. */
function newestRows(rows: Record<string, unknown>[], facets: readonly string[]): Record<string, unknown>[] {
  if (rows[0]?.endTimeSeconds === undefined) return rows;
  const newest = new Map<string, Record<string, unknown>>();
  for (const row of rows) {
    const facet = JSON.stringify(row.facet ?? null);
    if (!newest.has(facet) || numberIn(row, facets) !== undefined) newest.set(facet, row);
  }
  return [...newest.values()];
}

/** Without a limit New Relic gives only the first ten facets. */
const withAllFacets = (nrql: string): string =>
  /\bFACET\b/i.test(nrql) && !/\bLIMIT\b/i.test(nrql) ? `${nrql}\nLIMIT MAX` : nrql;

function labelsOf(row: Record<string, unknown>, facets: readonly string[]): Record<string, string> {
  const values = [row.facet].flat();
  const textOf = (value: unknown): string =>
    typeof value === "string" ? value : JSON.stringify(value ?? null);
  return Object.fromEntries(facets.map((name, index) => [name, textOf(values[index])]));
}

export const newRelic = defineHttpScaler({
  type: "new-relic",
  service: "New Relic",
  minIntervalMs: 15_000,
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  parameters: {
    account: { schema: integer(), from: ["auth", "metadata"], doc: "The account's ID." },
    queryKey: { schema: text(), from: ["auth", "metadata"], secret: true, doc: "A user API key." },
    region: { schema: region.default("US"), from: ["auth", "metadata"], doc: "The account's region." },
    // Not from metadata, or whoever may use a shared TriggerAuthentication could have its key sent to them.
    endpoint: {
      schema: httpUrl().optional(),
      from: ["auth"],
      doc: "A gateway to call in place of the region's API. KEDA has no such parameter.",
    },
    nrql: { schema: text(), doc: "A query that selects one number." },
    ...thresholdParameters,
    noDataError: {
      schema: flag().default(true),
      doc: "No rows, or a null, is an error. Otherwise it reads as 0.",
    },
  },
  differences: [
    {
      text: "no data is an error that holds the count, where KEDA reads 0",
      remedy: 'set noDataError: "false" if no data means no work',
      parameter: "noDataError",
      when: ({ has }) => !has("noDataError"),
    },
    { text: "the newest row of a TIMESERIES is read, where KEDA reads the oldest" },
    { text: "a query is read at most every 15 s, where KEDA reads it at each poll and each HPA sync" },
    { text: "a row with several numbers is an error, where KEDA takes one at random", remedy: "select one" },
    { text: "a row with only text is an error, where KEDA reads 0" },
    { text: "the number of a percentile() is read, where KEDA reads 0" },
    { text: "an unknown region is refused, where KEDA uses US" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { account: "1", nrql: "SELECT count(*) FROM Transaction" },
      auth: { queryKey: secret, endpoint: `http://127.0.0.1:${port}` },
    },
  ],

  prepare: ({ account, queryKey, region, endpoint, nrql, noDataError }, { series }) => ({
    server: {
      url: endpoint ?? `https://${HOSTS.get(region)}`,
      headers: header("queryKey", "api-key", queryKey),
      rationed: true,
    },
    query: { account, nrql: series === "many" ? withAllFacets(nrql) : nrql, noDataError, series },
  }),

  async read(api, { account, nrql, noDataError, series }, context) {
    const { errors, data } = await api.json(failureSchema, {
      path: "/graphql",
      json: { query: GRAPHQL, variables: { account, nrql } },
      remedies: { 401: "check queryKey and region", 403: "check queryKey and region" },
    });
    // GraphQL reports a failure with status 200, and may send part of the data beside it.
    if (errors?.length) {
      const fault = PASSING_FAULTS.find((known) => known === errors[0]?.extensions?.errorClass);
      if (fault) throw new MetricError("UNAVAILABLE", `New Relic could not run the query: ${fault}`);
      throw misconfigured("New Relic refused the query; check nrql, and that queryKey may read the account");
    }
    const { results, metadata } = api.check(dataSchema, data).actor.account.nrql;
    const facets = metadata?.facets ?? [];
    const isLabelled = series === "many" && facets.length > 0 && results.length > 0;
    const newest = newestRows(results, facets);
    const rows = isLabelled ? newest : [newest[0] ?? {}];
    const found = await mapInTurns(rows, context.account, (row) => ({
      value: numberIn(row, facets),
      ...(isLabelled && { labels: labelsOf(row, facets) }),
    }));
    const noData = found.some(({ value }) => value === undefined);
    if (noData && noDataError)
      throw new MetricError(
        "UNAVAILABLE",
        "the query found no data; check nrql, or set noDataError to false",
      );
    const samples = found.map((each) => ({ ...each, value: each.value ?? 0 }));
    return { samples, ...(noData && { noData }) };
  },
});
