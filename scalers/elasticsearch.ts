import { nodesAt, readSearch, searchMetricName, searchOf, searchParameters } from "./kit/http/search.js";
import {
  conflictingParameters,
  defineHttpScaler,
  header,
  list,
  missingParameter,
  parsed,
  SLOW_API_TIMEOUT_MS,
  text,
} from "./kit/index.js";

const from = ["auth", "metadata"] as const;

/** A Cloud ID is a name, a colon, and `domain[:port]$cluster$…` in base64. */
const cloudAddress = parsed("an Elastic Cloud ID", (value) => {
  const [domain, cluster] = Buffer.from(value.split(":").at(-1) ?? "", "base64")
    .toString()
    .split("$");
  return domain && cluster ? URL.parse(`https://${cluster}.${domain}`)?.origin : undefined;
});

export const elasticsearch = defineHttpScaler({
  type: "elasticsearch",
  service: "Elasticsearch",
  parameters: {
    addresses: { schema: list().optional(), from, doc: "The nodes' URLs." },
    username: { schema: text().optional(), from, doc: "The user, with `addresses`." },
    password: {
      schema: text().optional(),
      from: ["auth", "env", "metadata"],
      secret: true,
      doc: "That user's password.",
    },
    cloudID: { schema: cloudAddress.optional(), from, doc: "In place of `addresses`." },
    apiKey: { schema: text().optional(), from, secret: true, doc: "An encoded API key, in place of a user." },
    ...searchParameters,
  },
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  workInProgress: () => "unknown",
  metricName: (values) => searchMetricName("elasticsearch", values),
  differences: [
    { text: "a search that timed out or missed a shard is an error, where KEDA reads the partial count" },
    {
      text: "a failed search, such as of a missing index, is an error even with ignoreNullValues, where KEDA reads 0",
      parameter: "ignoreNullValues",
      when: ({ values }) => values.ignoreNullValues,
    },
    {
      text: "a pattern that matches no index is an error, where KEDA reads 0",
      remedy: "set ignoreNullValues",
      parameter: "index",
      when: ({ values }) => !values.ignoreNullValues && values.index?.some((name) => name.includes("*")),
    },
    { text: "a second colon in parameters is part of the value, where KEDA drops the rest" },
    { text: "addresses may go with an apiKey or with no login, where KEDA needs a user" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: {
        addresses: `http://127.0.0.1:${port}`,
        username: "reader",
        index: "jobs",
        query: "{}",
        valueLocation: "hits.total.value",
      },
      auth: { password: secret },
    },
  ],

  prepare(values, trigger) {
    const { addresses, cloudID, apiKey, username, password } = values;
    if (addresses && cloudID)
      throw conflictingParameters(["cloudID", "addresses"], "set addresses or cloudID, not both");
    if (cloudID && !apiKey) throw missingParameter(["apiKey", "cloudID"], "cloudID needs apiKey");
    if (apiKey && username)
      throw conflictingParameters(["apiKey", "username"], "set apiKey or username, not both");
    if (!username !== !password)
      throw missingParameter(["password", "username"], "set both username and password");
    if (!addresses && !cloudID) throw missingParameter(["addresses", "cloudID"], "set addresses or cloudID");

    const nodes = nodesAt(cloudID ? [cloudID] : (addresses ?? []), trigger);
    const headers = apiKey ? header("apiKey", "authorization", `ApiKey ${apiKey}`) : {};
    return {
      server: { url: nodes[0].href, headers, tls: { unsafeSsl: values.unsafeSsl } },
      login: { username, password },
      query: searchOf(values, nodes),
    };
  },
  read: readSearch,
});
