import { managedCautions, managedParameters, managedSigning } from "./kit/http/managed-prometheus.js";
import { isPartial, readAnswer } from "./kit/http/prometheus-answer.js";
import { urlOf } from "./kit/http/request.js";
import {
  conflictingParameters,
  decimal,
  defineHttpScaler,
  flag,
  header,
  httpAuth,
  httpAuthCautions,
  httpAuthParameters,
  httpUrl,
  MetricError,
  pairs,
  text,
  timeoutParameter,
} from "./kit/index.js";
import { oauthModeCaution, oauthModeSigning, oauthParameters } from "./kit/oauth.js";
import { imbalanceOf } from "./kit/promql/balance.js";
import { doubtAboutEmpty, type Findings } from "./kit/promql/empty-answer.js";

const promql = text().superRefine((query, context) => {
  const imbalance = imbalanceOf(query);
  if (imbalance) context.addIssue({ code: "custom", message: `has ${imbalance}` });
});

// None of these can be inside a label, whose quotes are escaped.
const INFINITY = /,\s*"[+-]Inf"\s*\]/;

export const prometheus = defineHttpScaler({
  type: "prometheus",
  service: "Prometheus",
  parameters: {
    serverAddress: { schema: httpUrl(), doc: "The server, with any path that comes before `/api/v1/query`." },
    query: { schema: promql, doc: "PromQL that returns a scalar or an instant vector." },
    threshold: { schema: decimal().optional(), role: "target", doc: "The target value." },
    activationThreshold: {
      schema: decimal().default(0),
      role: "activation",
      doc: "The trigger is active above this value.",
    },
    ignoreNullValues: {
      schema: flag().optional(),
      externalMetricDefault: "false",
      doc: "True reads no series, NaN and infinity as 0, and false as an error. Unset, [an empty answer](#an-empty-answer) is 0 only on evidence.",
    },
    namespace: {
      schema: text().optional(),
      doc: "Sent as the `namespace` URL parameter, for a tenancy proxy.",
    },
    queryParameters: { schema: pairs().optional(), doc: "More URL parameters." },
    customHeaders: {
      schema: pairs().optional(),
      secret: true,
      doc: "More headers, such as `X-Scope-OrgID=shop`.",
    },
    timeout: timeoutParameter,
    ...httpAuthParameters(["oauth"]),
    ...oauthParameters,
    ...managedParameters,
  },

  cautions: [...httpAuthCautions, oauthModeCaution, ...managedCautions],
  workInProgress: () => "unknown",
  differences: [
    {
      text: "an empty answer holds the count if its targets are down or gone, or its metric is unknown, where KEDA reads 0",
      remedy: 'to always read 0, set ignoreNullValues: "true"',
      parameter: "query",
      when: ({ has }) => !has("ignoreNullValues"),
    },
    {
      text: "a range result is an error, where KEDA reads 0",
      remedy: "wrap it in a function such as rate()",
      parameter: "query",
      when: ({ metadata }) => /\]\s*$/.test(metadata.query ?? ""),
    },
    {
      text: "ca is trusted, where KEDA ignores it without authModes",
      parameter: "authModes",
      when: ({ has }) => has("ca") && !has("authModes"),
    },
    {
      text: "the custom header is sent beside bearer or basic, where KEDA drops it",
      parameter: "authModes",
      when: ({ values: { authModes = [] } }) =>
        authModes.includes("custom") && /bearer|basic/.test(authModes.join()),
    },
    { text: "the oauth mode sends a token, where KEDA sends none" },
    { text: "a scalar result is read, where KEDA fails" },
    { text: "the query is evaluated at the server's time, where KEDA sends its own" },
    { text: "a second = in customHeaders is part of the value, where KEDA fails" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { serverAddress: `http://127.0.0.1:${port}`, query: "up", authModes: "bearer" },
      auth: { bearerToken: secret },
    },
  ],

  prepare(values, trigger) {
    const {
      query,
      namespace,
      queryParameters,
      customHeaders = {},
      authModes = [],
      ignoreNullValues,
    } = values;
    if (authModes.length > 0 && trigger.podIdentity) {
      throw conflictingParameters(
        "authModes",
        "authModes and podIdentity exclude each other",
        "remove one of them",
      );
    }
    const auth = httpAuth(values);
    const signing =
      authModes.length > 0 ? oauthModeSigning(values, trigger) : managedSigning(values, trigger);
    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries(customHeaders)) {
      Object.assign(headers, header("customHeaders", name, value));
    }
    // Built once, since every poll sends the same.
    const { origin, pathname, search } = urlOf(new URL(values.serverAddress), {
      path: "/api/v1/query",
      search: { ...queryParameters, ...(namespace && { namespace }), query },
    });
    return {
      server: { url: values.serverAddress, headers: { ...headers, ...auth.headers }, tls: auth.tls, signing },
      query: {
        url: origin + pathname + search,
        ignoreNullValues,
        series: trigger.series,
      },
    };
  },

  async read(api, { url, ignoreNullValues, series }, context) {
    const response = await api.send({ url });
    const answer = await readAnswer(
      response,
      context.account,
      ignoreNullValues ?? true,
      "Prometheus",
      series,
    );
    const measurement = isPartial(response) ? { ...answer, lowerBound: true } : answer;
    if (ignoreNullValues !== undefined) return measurement;

    const kept = context.remember("findings", (): { findings?: Findings } => ({}));
    if (!answer.noData) {
      kept.findings = undefined;
      return measurement;
    }
    // A backlog divided by no consumers is not an idle queue.
    if (INFINITY.test(response.body))
      throw new MetricError(
        "UNAVAILABLE",
        "the query returns an infinity; keep its divisor above 0, as with clamp_min()",
      );
    const why = await doubtAboutEmpty(api, url, (kept.findings ??= {}), context);
    if (why === undefined) return measurement;
    return {
      ...measurement,
      doubt: `the query has no value, and ${why}. If that means 0, set ignoreNullValues: "true"`,
    };
  },
});
