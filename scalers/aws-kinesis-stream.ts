import type { AwsService } from "./kit/aws/json-api.js";
import { defineAwsScaler } from "./kit/aws/scaler.js";
import { integer, text, z } from "./kit/index.js";

const KINESIS: AwsService = {
  name: "kinesis",
  id: "KINESIS",
  target: "Kinesis_20131202",
  jsonVersion: "1.1",
};

const summary = z.object({ StreamDescriptionSummary: z.object({ OpenShardCount: z.int() }) });

export const awsKinesisStream = defineAwsScaler({
  type: "aws-kinesis-stream",
  parameters: {
    streamName: { schema: text(), doc: "The stream." },
    shardCount: { schema: integer().default(2), role: "target", doc: "Open shards per replica." },
    activationShardCount: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this many.",
    },
  },
  metricName: ({ streamName }) => streamName && `aws-kinesis-${streamName}`,
  workInProgress: () => "unknown",
  minIntervalMs: 10_000,
  example: { streamName: "orders" },

  query: ({ streamName }) => ({ StreamName: streamName }),

  async read(call, query) {
    const { StreamDescriptionSummary } = await call(KINESIS, "DescribeStreamSummary", query, summary);
    return { samples: [{ value: StreamDescriptionSummary.OpenShardCount }] };
  },
});
