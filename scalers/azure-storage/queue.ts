import { strategyDifference } from "../contract/cautions.js";
import {
  defineHttpScaler,
  type Measurement,
  integer,
  parsed,
  repeated,
  type Sample,
  text,
  toMetricValue,
  urlPath,
  z,
} from "../kit/index.js";
import {
  accountEndpoint,
  accountParameters,
  CONNECTION_DOC,
  exampleConnection,
  sharedKeySigner,
} from "./account.js";
import { boundIfSecondary } from "./secondary.js";

/** The most that one peek returns. */
const PEEK_LIMIT = 32;
const STRATEGIES = ["all", "visibleonly"] as const;

const remedies = { 404: "check queueName" };
// An empty element is read as "".
const peeked = z.object({
  QueueMessagesList: z.literal("").or(z.object({ QueueMessage: repeated(z.object({})) })),
});

const isVisibleOnly = (
  { queueLengthStrategy }: { queueLengthStrategy?: string },
  { wantsWorkInProgress }: { wantsWorkInProgress: boolean },
): boolean => (queueLengthStrategy ? queueLengthStrategy === "visibleonly" : !wantsWorkInProgress);

export const azureQueue = defineHttpScaler({
  type: "azure-queue",
  service: "Azure Queue Storage",
  parameters: {
    queueName: { schema: text(), doc: "The queue." },
    queueLength: { schema: integer().default(5), role: "target", doc: "Messages per replica." },
    activationQueueLength: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this count.",
    },
    queueLengthStrategy: {
      schema: parsed("all or visibleonly", (value) =>
        STRATEGIES.find((name) => name === value.toLowerCase()),
      ).optional(),
      doc: "Whether messages that are being worked on, or are delayed, count. Unset, it is `all`, and `visibleonly` under a ScaledJob's `accurate` or `eager`.",
    },
    connection: {
      schema: text().optional(),
      from: ["auth", "metadata", "env"],
      secret: true,
      doc: CONNECTION_DOC,
    },
    ...accountParameters,
  },
  minIntervalMs: 1_000,
  metricName: ({ queueName }) => queueName && `azure-queue-${queueName}`,
  defaultTimeoutMs: 10_000,
  workInProgress: (values, trigger) => (isVisibleOnly(values, trigger) ? "omitted" : "included"),
  differences: [strategyDifference("queueLengthStrategy")],
  examples: ({ port, secret }) => [
    { metadata: { queueName: "orders" }, auth: { connection: exampleConnection(port, secret) } },
  ],

  prepare: (values, trigger) => ({
    ...accountEndpoint("queue", values, trigger),
    query: {
      path: urlPath`/${values.queueName}`,
      visibleOnly: isVisibleOnly(values, trigger),
    },
  }),
  signer: sharedKeySigner,

  async read(api, { path, visibleOnly }) {
    const measured = (sample: Sample): Measurement =>
      boundIfSecondary(api.connection.url, { samples: [sample] });
    if (visibleOnly) {
      const search = { peekonly: true, numofmessages: PEEK_LIMIT };
      const { QueueMessagesList: list } = await api.xml(peeked, {
        path: `${path}/messages`,
        search,
        remedies,
      });
      const visible = list === "" ? 0 : list.QueueMessage.length;
      if (visible < PEEK_LIMIT) return measured({ value: visible });
    }
    const { headers } = await api.text({ path, search: { comp: "metadata" }, remedies });
    const all = toMetricValue(headers["x-ms-approximate-messages-count"], "the queue's message count");
    // That count is approximate, and may be behind what the peek has shown.
    return measured(
      visibleOnly ? { value: Math.max(all, PEEK_LIMIT), surelyWaiting: PEEK_LIMIT } : { value: all },
    );
  },
});
