import { unescape } from "node:querystring";
import {
  defineHttpScaler,
  flag,
  type HttpApi,
  httpAuth,
  httpAuthCautions,
  httpAuthParameters,
  httpUrl,
  integer,
  invalidParameter,
  MetricError,
  misconfigured,
  parseJson,
  type Reader,
  statusError,
  text,
  urlPath,
  z,
} from "./kit/index.js";
import { addressOf } from "./kit/net/proxy.js";
import { oauthModeCaution, oauthModeSigning, oauthParameters } from "./kit/oauth.js";

const from = ["metadata", "env"] as const;
const authThenMetadata = ["auth", "metadata"] as const;

const members = z.custom<Record<string, unknown>>((value) => value instanceof Object);
const statsSchema = z.object({
  subscriptions: members,
  metadata: z.object({ partitions: z.number() }).optional(),
  partitions: members.optional(),
});
const subscriptionSchema = z.object({ msgBacklog: z.number(), unackedMessages: z.number().default(0) });

// In the order in which they decide which method the broker is told to use.
const METHOD_OF_MODE = { bearer: "token", basic: "basic", oauth: "token", tls: "tls" };

// A topic that no broker has loaded takes two: to the leader, and on to the broker that it picks.
const MOST_REDIRECTS = 3;

/** A broker redirects to the topic's owner. The login goes along, so the scheme and the path may not change. */
async function statsAt(api: HttpApi, path: string, reader: Reader): Promise<z.infer<typeof statsSchema>> {
  let response = await api.send({ path });
  for (let redirects = 0; response.status === 307 && redirects < MOST_REDIRECTS; redirects++) {
    const owner = URL.parse(response.headers.location ?? "");
    if (owner?.protocol !== response.url.protocol || !unescape(owner.pathname).endsWith(unescape(path)))
      break;
    response = await api.connection.sendTo(addressOf(owner), owner, reader);
  }
  const { url, status, headers, body } = response;
  if (status === 200) return api.check(statsSchema, parseJson(url, body));
  const remedies: Record<number, string> = {
    307: "it redirects to another scheme or path, or too often, so point adminURL at a Pulsar proxy",
    404: "check topic and isPartitionedTopic",
  };
  throw statusError(url, status, remedies[status], headers);
}

export const pulsar = defineHttpScaler({
  type: "pulsar",
  service: "Pulsar",
  parameters: {
    adminURL: { schema: httpUrl(), from, doc: "The admin API of a Pulsar proxy or of any broker." },
    topic: { schema: text(), from, doc: "As in `persistent://tenant/namespace/topic`." },
    subscription: { schema: text(), from, doc: "The subscription whose backlog counts." },
    isPartitionedTopic: { schema: flag().default(false), doc: "Add up the topic's partitions." },
    msgBacklogThreshold: { schema: integer().default(10), role: "target", doc: "The target backlog." },
    activationMsgBacklogThreshold: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this backlog.",
    },
    tls: { schema: text().optional(), doc: "With a `cert`, `enable` adds `tls` to `authModes`." },
    ...httpAuthParameters(["oauth"]),
    ...oauthParameters,
    oauthTokenURI: { ...oauthParameters.oauthTokenURI, from: authThenMetadata },
    clientID: { ...oauthParameters.clientID, from: authThenMetadata },
    scopes: { ...oauthParameters.scopes, from: authThenMetadata },
    endpointParams: {
      ...oauthParameters.endpointParams,
      from: authThenMetadata,
      aliases: ["EndpointParams"],
    },
  },
  metricName: ({ topic, subscription }) =>
    topic && subscription ? `pulsar-${topic}-${subscription}` : undefined,
  cautions: [
    ...httpAuthCautions.map((caution) => ({
      ...caution,
      when: (facts: Parameters<typeof caution.when>[0]) =>
        caution.when({
          ...facts,
          has: (name) => facts.has(name) && !(name === "cert" && facts.metadata.tls === "enable"),
        }),
    })),
    oauthModeCaution,
  ],
  workInProgress: (_values, { wantsWorkInProgress }) => (wantsWorkInProgress ? "included" : "omitted"),
  differences: [
    { text: "statistics that lack a partition are an error, where KEDA reads the smaller backlog" },
    { text: "the trigger's metricType is used, where KEDA always uses AverageValue" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: {
        adminURL: `http://127.0.0.1:${port}`,
        topic: "persistent://public/default/jobs",
        subscription: "workers",
        authModes: "bearer",
      },
      auth: { bearerToken: secret },
    },
  ],

  prepare(values, trigger) {
    const parts = values.topic.replace(/^persistent:\/\//, "").split("/");
    if (parts.length < 3 || parts.includes(""))
      throw invalidParameter("topic", "topic must have the form persistent://tenant/namespace/topic");
    const [tenant = "", namespace = "", ...name] = parts;
    const topicPath = urlPath`/admin/v2/persistent/${tenant}/${namespace}/${name.join("/")}`;

    const usesCertificate = values.tls === "enable" && (values.cert ?? values.key) !== undefined;
    const authModes = [...(values.authModes ?? []), ...(usesCertificate ? ["tls"] : [])];
    const { headers, tls } = httpAuth({ ...values, authModes });
    const method = Object.entries(METHOD_OF_MODE).find(([mode]) => authModes.includes(mode))?.[1];
    if (method) headers["x-pulsar-auth-method-name"] = method;
    const signing = oauthModeSigning(values, trigger);
    // An issuer may know the client by its certificate, in place of a secret.
    if (signing && tls.cert) signing.oauth.tls = tls;
    return {
      server: { url: values.adminURL, headers, tls, signing },
      query: {
        path: `${topicPath}/${values.isPartitionedTopic ? "partitioned-stats" : "stats"}`,
        subscription: values.subscription,
        omitsTaken: !trigger.wantsWorkInProgress,
      },
    };
  },

  async read(api, { path, subscription, omitsTaken }, context) {
    const { subscriptions, metadata, partitions } = await statsAt(api, path, context);
    // The broker leaves out a partition whose owner did not answer.
    const answered = Object.keys(partitions ?? {}).length;
    if (metadata && answered > 0 && answered < metadata.partitions) {
      const message = `only ${answered} of the topic's ${metadata.partitions} partitions answered; check the brokers`;
      throw new MetricError("UNAVAILABLE", message);
    }
    if (!Object.hasOwn(subscriptions, subscription))
      throw misconfigured(
        `the topic has no subscription ${subscription}; create it, since no pod runs at zero to do so`,
      );
    const { msgBacklog, unackedMessages } = api.check(subscriptionSchema, subscriptions[subscription]);
    return omitsTaken ? Math.max(msgBacklog - unackedMessages, 0) : msgBacklog;
  },
});
