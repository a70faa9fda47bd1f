import { nodesAt, readSearch, searchMetricName, searchOf, searchParameters } from "./kit/http/search.js";
import {
  defineHttpScaler,
  flag,
  invalidParameter,
  list,
  missingParameter,
  SLOW_API_TIMEOUT_MS,
  text,
} from "./kit/index.js";

const from = ["auth", "metadata"] as const;

export const opensearch = defineHttpScaler({
  type: "opensearch",
  service: "OpenSearch",
  parameters: {
    addresses: { schema: list(), from, doc: "The nodes' URLs." },
    username: { schema: text().optional(), from, doc: "The user. Required without `enableTLS`." },
    password: {
      schema: text().optional(),
      from: ["auth", "env", "metadata"],
      secret: true,
      doc: "That user's password.",
    },
    enableTLS: {
      schema: flag().default(false),
      from: ["metadata", "auth"],
      doc: "Log in with `clientCert`, and not as a user.",
    },
    caCert: { schema: text().optional(), from, doc: "PEM certificates to trust beside the system's." },
    clientCert: { schema: text().optional(), from, doc: "A PEM client certificate." },
    clientKey: { schema: text().optional(), from, secret: true, doc: "That certificate's PEM key." },
    ...searchParameters,
  },
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  workInProgress: () => "unknown",
  metricName: (values) => searchMetricName("opensearch", values),
  cautions: [
    {
      text: "username and password are not sent beside enableTLS",
      parameter: "enableTLS",
      ignored: true,
      when: ({ has, values }) => values.enableTLS && has("username"),
    },
  ],
  differences: [
    { text: "a search that timed out or missed a shard is an error, where KEDA reads the partial count" },
    {
      text: "a pattern that matches no index is an error, where KEDA reads 0",
      remedy: "set ignoreNullValues",
      parameter: "index",
      when: ({ values }) => !values.ignoreNullValues && values.index?.some((name) => name.includes("*")),
    },
    { text: "a certificate beside http:// addresses is refused, where KEDA connects without TLS" },
    {
      text: "clientCert is shown to the server without enableTLS too, where KEDA ignores it",
      when: ({ has, values }) => has("clientCert") && !values.enableTLS,
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: {
        addresses: `http://127.0.0.1:${port}`,
        index: "jobs",
        query: "{}",
        valueLocation: "hits.total.value",
      },
      auth: { username: "reader", password: secret },
    },
  ],

  prepare(values, trigger) {
    const { username, password, enableTLS, caCert: ca, clientCert: cert, clientKey: key, unsafeSsl } = values;
    if (enableTLS ? !cert || !key : !cert !== !key)
      throw missingParameter(["clientCert", "clientKey", "enableTLS"], "set both clientCert and clientKey");
    if (!enableTLS && !(username && password))
      throw missingParameter(
        ["password", "username", "enableTLS"],
        "set username and password, or enableTLS with clientCert and clientKey",
      );
    if (Object.values(values.parameters ?? {}).includes(""))
      throw invalidParameter("parameters", "each of parameters needs a value, as in a:1");
    const nodes = nodesAt(values.addresses, trigger);
    if ((ca ?? cert) && nodes[0].protocol === "http:") {
      const given = ca ? "caCert" : "clientCert";
      throw invalidParameter(
        [given, "addresses"],
        `${given} is set, but addresses start with http://, which is not encrypted`,
        "use https://",
      );
    }
    return {
      server: { url: nodes[0].href, tls: { ca, cert, key, unsafeSsl } },
      login: enableTLS ? undefined : { username, password },
      query: searchOf(values, nodes),
    };
  },
  read: readSearch,
});
