import type { GetQueueAttributesResult, QueueAttributeName, SQS } from "@aws-sdk/client-sqs";
import { strategyDifference } from "./contract/cautions.js";
import { abortable, defineScaler, flag, httpUrl, integer, parsed, toMetricValue } from "./contract/index.js";
import { awsError, failUnder, isAboutCredentials } from "./kit/aws/errors.js";
import { awsEndpointOf, awsIdentityParameters, awsRegion } from "./kit/aws/identity.js";
import { awsDifferences } from "./kit/aws/scaler.js";
import { AwsSession } from "./kit/aws/session.js";
import { RateLimit } from "./kit/http/rate-limit.js";
import { timeoutParameterFor } from "./kit/timeout.js";

const QUEUE_NAME = /^[\w-]{1,80}(\.fifo)?$/;
/** The first read may assume a role and look the queue up too. */
const TIMEOUT_MS = 10_000;
const MAX_REMEMBERED_URLS = 10_000;

interface Queue {
  name: string;
  url?: string;
}

interface Query {
  queue: Queue;
  attributes: QueueAttributeName[];
}

interface Client {
  sqs: SQS;
  session: AwsSession;
  limit: RateLimit;
  urlsByName: Map<string, string>;
}

function parseQueue(value: string): Queue | undefined {
  if (QUEUE_NAME.test(value)) return { name: value };
  if (!/^https?:\/\//i.test(value) || !URL.canParse(value)) return undefined;
  const name = /^(?:\/[^/]+)+\/([^/]+)\/?$/.exec(new URL(value).pathname)?.[1] ?? "";
  return QUEUE_NAME.test(name) ? { name, url: value.replace(/\/$/, "") } : undefined;
}

async function resolveUrl({ sqs, limit }: Client, name: string, abortSignal: AbortSignal): Promise<string> {
  try {
    return (await sqs.getQueueUrl({ QueueName: name }, { abortSignal })).QueueUrl ?? name;
  } catch (error) {
    const failure = awsError(error, "sqs:GetQueueUrl");
    // A policy written for KEDA may not allow the lookup, because KEDA sends the name in place of the URL.
    if (failure.code === "FAILED_PRECONDITION") return name;
    return failUnder(limit, failure);
  }
}

async function countMessages(
  client: Client,
  { queue, attributes }: Query,
  abortSignal: AbortSignal,
): Promise<number> {
  const { sqs, session, limit, urlsByName } = client;
  limit.refuseDuringPause();
  const QueueUrl =
    queue.url ?? urlsByName.get(queue.name) ?? (await resolveUrl(client, queue.name, abortSignal));
  const ask = (): Promise<GetQueueAttributesResult> =>
    sqs.getQueueAttributes({ QueueUrl, AttributeNames: attributes }, { abortSignal });
  const { Attributes } = await ask()
    .catch((error: Error) =>
      isAboutCredentials(error.name) && session.refused() ? ask() : Promise.reject(error),
    )
    .catch((error: unknown) => {
      urlsByName.delete(queue.name);
      return failUnder(limit, awsError(error, "sqs:GetQueueAttributes"));
    });
  if (urlsByName.size >= MAX_REMEMBERED_URLS) urlsByName.clear();
  if (queue.url === undefined) urlsByName.set(queue.name, QueueUrl);
  return attributes.reduce(
    (sum, name) => sum + toMetricValue(Attributes?.[name], `${name} in the answer from SQS`),
    0,
  );
}

export const awsSqsQueue = defineScaler({
  type: "aws-sqs-queue",
  parameters: {
    queueURL: {
      schema: parsed("a queue's name, or its URL ending in /ACCOUNT/NAME", parseQueue),
      from: ["metadata", "env"],
      doc: "The queue. Requests go to the region's endpoint, never to this URL's host.",
    },
    awsRegion: { schema: awsRegion, from: ["metadata", "auth"], doc: "The queue's region." },
    awsEndpoint: { schema: httpUrl().optional(), doc: "Replaces the region's SQS endpoint." },
    queueLength: { schema: integer().default(5), role: "target", doc: "Messages per replica." },
    activationQueueLength: {
      schema: integer().default(0),
      role: "activation",
      doc: "The trigger is active above this many messages.",
    },
    scaleOnInFlight: {
      schema: flag().optional(),
      doc: "Count messages received but not yet deleted. Unset, it is true except under a ScaledJob's `accurate` or `eager`.",
    },
    scaleOnDelayed: { schema: flag().default(false), doc: "Count messages whose delay has not ended." },
    timeout: timeoutParameterFor(TIMEOUT_MS),
    ...awsIdentityParameters,
  },

  metricName: ({ queueURL }) => queueURL && `aws-sqs-${queueURL.name}`,

  cautions: [
    {
      text: "queueURL names another region than awsRegion, and the queue is looked for in awsRegion",
      parameter: "queueURL",
      when({ values: { queueURL, awsRegion } }) {
        const named = /\/\/sqs\.([a-z0-9-]+)\.amazonaws\.com/.exec(queueURL?.url ?? "")?.[1];
        return named && awsRegion && named !== awsRegion;
      },
    },
  ],
  differences: [
    strategyDifference("scaleOnInFlight"),
    ...awsDifferences,
    {
      text: "a bare queue name is looked up first, which needs the permission sqs:GetQueueUrl",
      parameter: "queueURL",
      when: ({ metadata }) => /^[\w.-]+$/.test(metadata.queueURL ?? ""),
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { queueURL: "orders", awsRegion: "eu-west-1", awsEndpoint: `http://127.0.0.1:${port}` },
      auth: { awsAccessKeyID: "test", awsSecretAccessKey: secret, awsSessionToken: secret },
    },
  ],

  defaultTimeoutMs: TIMEOUT_MS,
  workInProgress: ({ scaleOnInFlight }, trigger) =>
    (scaleOnInFlight ?? trigger.wantsWorkInProgress) ? "included" : "omitted",

  prepare(values, trigger) {
    const endpoint = awsEndpointOf(values, trigger);
    const attributes: QueueAttributeName[] = ["ApproximateNumberOfMessages"];
    if (values.scaleOnInFlight ?? trigger.wantsWorkInProgress)
      attributes.push("ApproximateNumberOfMessagesNotVisible");
    if (values.scaleOnDelayed) attributes.push("ApproximateNumberOfMessagesDelayed");
    return {
      endpoint,
      query: { queue: values.queueURL, attributes },
      timeoutMs: values.timeout,
    };
  },

  async connect({ identity, url }, { lookup }): Promise<Client> {
    const { SQS } = await import("./kit/aws/sdk/sqs.js");
    const session = new AwsSession(identity, lookup);
    const sqs = new SQS({
      ...session.clientConfig,
      // The session keeps them. Marked as expired, they are not kept by the SDK too, past a refusal.
      credentials: async () => ({ ...(await session.credentials()), expiration: new Date() }),
      endpoint: url,
      useQueueUrlAsEndpoint: false,
    });
    return { sqs, session, limit: new RateLimit(["sqs", url, identity]), urlsByName: new Map() };
  },

  // The SDK heeds the signal neither while it waits for credentials nor between attempts.
  async read(client, query, { signal }) {
    return { samples: [{ value: await abortable(countMessages(client, query, signal), signal) }] };
  },

  close: ({ session }) => session.close(),
});
