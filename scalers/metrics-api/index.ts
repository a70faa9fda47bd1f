import {
  type Account,
  aggregate,
  type ApiResponse,
  decimal,
  defineHttpScaler,
  flag,
  header,
  type HttpApi,
  httpAuth,
  httpAuthCautions,
  httpAuthParameters,
  httpUrl,
  type Measurement,
  missingParameter,
  oneOf,
  type Operation,
  type ReadContext,
  statusError,
  text,
  timeoutParameter,
  type Values,
} from "../kit/index.js";
import { oauthModeCaution, oauthModeSigning, oauthParameters } from "../kit/oauth.js";
import { readyEndpoints, serviceOf } from "./endpoints.js";
import { FORMATS, type Location, parseLocation, valueIn } from "./formats.js";

const PARALLEL_ENDPOINTS = 8;

const parameters = {
  url: { schema: httpUrl(), doc: "What to GET." },
  valueLocation: { schema: text(), doc: "Where the number is in the answer." },
  format: { schema: oneOf(FORMATS).default("json"), doc: "The answer's format." },
  targetValue: { schema: decimal().optional(), role: "target", doc: "The target." },
  activationTargetValue: {
    schema: decimal().default(0),
    role: "activation",
    doc: "Active above this value.",
  },
  timeout: timeoutParameter,
  aggregateFromKubeServiceEndpoints: {
    schema: flag().default(false),
    doc: "Read every ready pod of the Service that `url` names.",
  },
  aggregationType: {
    schema: oneOf(["average", "sum", "max", "min"]).default("average"),
    doc: "How the pods' values combine.",
  },
  ...httpAuthParameters(["apiKey", "oauth"]),
  ...oauthParameters,
  apiKey: {
    schema: text().optional(),
    from: ["metadata", "auth"],
    secret: true,
    doc: "The key of the `apiKey` mode.",
  },
  method: {
    schema: oneOf(["header", "query"]).default("header"),
    from: ["metadata", "auth"],
    doc: "Where that key goes.",
  },
  keyParamName: {
    schema: text().optional(),
    from: ["metadata", "auth"],
    doc: "Its name there: `X-API-KEY` or `api_key` if absent.",
  },
} as const;

interface Query {
  url: string;
  location: Location;
  endpoints?: { service: string; operation: Operation };
}

function withApiKey(
  url: URL,
  { authModes, apiKey, method, keyParamName }: Values<typeof parameters>,
): Record<string, string> {
  if (!authModes?.includes("apiKey")) return {};
  if (apiKey === undefined) {
    throw missingParameter(
      ["apiKey", "authModes"],
      'authModes has apiKey, which needs the TriggerAuthentication parameter "apiKey"',
    );
  }
  if (method === "header") return header("apiKey or keyParamName", keyParamName ?? "X-API-KEY", apiKey);
  url.searchParams.set(keyParamName ?? "api_key", apiKey);
  return {};
}

function valueOf(
  location: Location,
  { url, status, headers, body }: ApiResponse,
  account: Account,
): Promise<number> {
  if (status !== 200) throw statusError(url, status, undefined, headers);
  return valueIn(location, url, body, account);
}

async function readPods(
  api: HttpApi,
  query: Query,
  { service, operation }: NonNullable<Query["endpoints"]>,
  context: ReadContext,
): Promise<Measurement> {
  const url = new URL(query.url);
  const { ready: waiting, hasUnready } = await readyEndpoints(service, url, context);
  const done = new AbortController();
  const reader = { account: context.account, signal: AbortSignal.any([context.signal, done.signal]) };
  const values: number[] = [];

  async function work(): Promise<void> {
    for (let pod; (pod = waiting.pop());) {
      values.push(
        await valueOf(query.location, await api.connection.sendTo(pod, url, reader), reader.account),
      );
    }
  }
  await Promise.all(Array.from({ length: PARALLEL_ENDPOINTS }, work)).finally(() => done.abort());
  // A pod may be unready because it is overloaded, and its part of a sum is then missing.
  const isPartial = hasUnready && (operation === "sum" || operation === "max");
  return { samples: [{ value: aggregate(operation, values) }], ...(isPartial && { lowerBound: true }) };
}

export const metricsApi = defineHttpScaler({
  type: "metrics-api",
  service: "a metrics API",
  parameters,
  workInProgress: () => "unknown",
  metricName: ({ valueLocation }) => valueLocation && `metric-api-${valueLocation}`,
  cautions: [...httpAuthCautions, oauthModeCaution],
  differences: [
    {
      text: "the matchers !=, =~ and !~ are applied, where KEDA treats them as =",
      parameter: "valueLocation",
      when: ({ metadata }) =>
        metadata.format === "prometheus" && /!=|=~|!~/.test(metadata.valueLocation ?? ""),
    },
    {
      text: "one failing pod fails the read and the URL's query is kept; KEDA drops both",
      parameter: "aggregateFromKubeServiceEndpoints",
      when: ({ values }) => values.aggregateFromKubeServiceEndpoints,
    },
    {
      text: "ca is trusted, where KEDA ignores it without the tls mode",
      parameter: "authModes",
      when: ({ has, values }) => has("ca") && !values.authModes?.includes("tls"),
    },
    { text: "unsafeSsl is ignored beside ca, where KEDA turns verification off" },
    {
      text: "the pods of a Service in another namespace are not read, so that a definition stays in its own",
    },
    { text: "format xml is refused, where KEDA accepts it and fails on each read" },
    { text: "a histogram's or summary's series can be read, and authModes may have custom or oauth" },
  ],
  examples: ({ port, secret }) => [
    ...FORMATS.map((format) => ({
      metadata: {
        url: `http://127.0.0.1:${port}/`,
        valueLocation: "jobs",
        format,
        authModes: "apiKey",
        method: "query",
      },
      auth: { apiKey: secret },
    })),
    {
      backend: "cluster",
      metadata: { url: "http://web", valueLocation: "n", aggregateFromKubeServiceEndpoints: "true" },
    },
  ],

  prepare(values, trigger) {
    const url = new URL(values.url);
    const auth = httpAuth(values);
    const headers = { ...auth.headers, ...withApiKey(url, values) };
    const operation = values.aggregationType === "average" ? "avg" : values.aggregationType;
    const query: Query = {
      url: url.origin + url.pathname + url.search,
      location: parseLocation(values.format, values.valueLocation),
      endpoints: values.aggregateFromKubeServiceEndpoints
        ? { service: serviceOf(url, trigger.namespace), operation }
        : undefined,
    };
    // Triggers that read other paths of this server share its connections.
    const server = { ...auth, url: new URL("/", url).href, headers, direct: !!query.endpoints };
    return { server: { ...server, signing: oauthModeSigning(values, trigger) }, query };
  },

  async read(api, query, context) {
    const { url, location, endpoints } = query;
    return endpoints
      ? readPods(api, query, endpoints, context)
      : valueOf(location, await api.send({ url }), context.account);
  },
});
