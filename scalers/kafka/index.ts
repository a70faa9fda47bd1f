// A consumer group's lag. KEDA has two types for it, built on different Go libraries; here they are one scaler.
import {
  chooseTls,
  conflictingParameters,
  defineScaler,
  type Difference,
  impliedTlsDifference,
  missingParameter,
  type Scaler,
  tlsOptions,
} from "../kit/index.js";
import { type Commits, lagSamples } from "./lag.js";
import { loginSettings, openLogin } from "./login.js";
import { DEFAULT_TIMEOUT_MS, parameters } from "./parameters.js";

const NO_KERBEROS = "Kerberos is not supported; use SCRAM, OAuth or a client certificate";

const sharedDifferences: Difference[] = [
  impliedTlsDifference,
  { text: "a partition that a broker leaves out of its answer is an error. KEDA counts it as no lag" },
  { text: "messages that retention has deleted, and transaction markers, are not lag. KEDA counts both" },
  { text: "the value never asks for more consumers than partitions. KEDA's can ask for one more" },
  { text: "a whole read may take 10 s, where KEDA waits 30 s for each step", remedy: "set timeout" },
];

export const kafka = defineScaler({
  type: "kafka",
  parameters,
  defaultTimeoutMs: DEFAULT_TIMEOUT_MS,
  // A consumer commits an offset once it has finished the message, unless it chooses otherwise.
  workInProgress: () => "included",
  countsFinished: () => true,
  unsupported: { keytab: NO_KERBEROS, realm: NO_KERBEROS, kerberosConfig: NO_KERBEROS },
  differences: [
    ...sharedDifferences,
    {
      text: "without topic, a group that has committed no offset is an error. KEDA reads it as no lag, so a mistyped group scales to zero",
    },
  ],
  cautions: [
    {
      text: "which partitions are stuck is known only in memory, so they count as lag for 15 s after a restart",
      parameter: "excludePersistentLag",
      severity: "note",
      when: ({ values }) => values.excludePersistentLag,
    },
    {
      text: "username and password are not used",
      remedy: "set sasl",
      ignored: true,
      when: ({ values, has }) => values.sasl === "none" && !has("sasl") && has("password"),
    },
    {
      text: "partitionLimitation has no effect without topic",
      parameter: "partitionLimitation",
      when: ({ has }) => has("partitionLimitation") && !has("topic"),
    },
  ],

  examples: ({ port, secret }) => [
    {
      metadata: {
        bootstrapServers: `127.0.0.1:${port}`,
        consumerGroup: "billing",
        topic: "orders",
        sasl: "plaintext",
      },
      auth: { username: "scaler", password: secret },
    },
  ],

  metricName({ topic, consumerGroup }) {
    if (topic) return `kafka-${topic.join(",")}`;
    return consumerGroup && `kafka-${consumerGroup}-topics`;
  },

  prepare(values, trigger) {
    const { bootstrapServers, consumerGroup: group, topic, lagThreshold } = values;
    const { allowIdleConsumers, limitToPartitionsWithLag, ensureEvenDistributionOfPartitions } = values;
    const { offsetResetPolicy, scaleToZeroOnInvalidOffset, excludePersistentLag } = values;
    if (limitToPartitionsWithLag && allowIdleConsumers) {
      throw conflictingParameters(
        ["allowIdleConsumers", "limitToPartitionsWithLag"],
        "allowIdleConsumers and limitToPartitionsWithLag exclude each other",
      );
    }
    if (limitToPartitionsWithLag && !topic)
      throw missingParameter("topic", "limitToPartitionsWithLag needs topic");
    for (const { host } of bootstrapServers) trigger.requireHost(host);
    const tls = chooseTls(values);
    const consumers = {
      lagThreshold,
      allowIdleConsumers,
      limitToPartitionsWithLag,
      ensureEvenDistributionOfPartitions,
    };
    return {
      endpoint: {
        bootstrapServers,
        tls,
        login: loginSettings({ ...values, isEncrypted: tls !== undefined }, trigger),
      },
      query: {
        selection: {
          group,
          topics: [...new Set(topic)],
          partitions: topic && values.partitionLimitation,
          fromStart: offsetResetPolicy === "earliest" && !scaleToZeroOnInvalidOffset,
        },
        rules: {
          offsetResetPolicy,
          scaleToZeroOnInvalidOffset,
          excludePersistentLag,
          consumers: trigger.series === "one" ? consumers : undefined,
        },
      },
      timeoutMs: values.timeout,
    };
  },

  async connect({ bootstrapServers, tls, login: settings }, { lookup }) {
    const { KafkaCluster } = await import("./cluster.js");
    const secure = tls && tlsOptions(tls);
    const login = settings && (await openLogin(settings, lookup));
    return { cluster: new KafkaCluster(bootstrapServers, { lookup, tls: secure, login }), login };
  },

  async read({ cluster }, { selection, rules }, context) {
    const partitions = await cluster.partitions(selection, context);
    const commits = context.remember("commits", (): Commits => new Map());
    const samples = lagSamples(partitions, rules, commits, context.now());
    // A leader that has been replaced unawares answers with an old end, and so does one that has lost messages.
    const ahead = partitions.find(({ committed = 0, end }) => committed > end);
    if (!ahead) return { samples };
    const place = `partition ${ahead.partition} of ${ahead.topic}`;
    return { samples, lowerBound: `the group has committed past the end of ${place}, so its lag is unknown` };
  },

  async close({ cluster, login }) {
    login?.close?.();
    await cluster.close();
  },
});

export const apacheKafka: Scaler = {
  ...kafka,
  type: "apache-kafka",
  differences: [
    ...sharedDifferences,
    {
      text: "without topic, it reads the topics in which the group has committed an offset. KEDA reads every topic in the cluster, and fails while the group has no member",
      when: ({ has }) => !has("topic"),
    },
  ],
};
