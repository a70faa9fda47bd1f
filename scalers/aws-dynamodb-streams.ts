import { DYNAMODB } from "./aws-dynamodb.js";
import type { AwsService } from "./kit/aws/json-api.js";
import { awsPages, defineAwsScaler } from "./kit/aws/scaler.js";
import { integer, listOf, misconfigured, text, z } from "./kit/index.js";

const STREAMS: AwsService = {
  ...DYNAMODB,
  hostPrefix: "streams.dynamodb",
  id: "DYNAMODB_STREAMS",
  target: "DynamoDBStreams_20120810",
};

const table = z.object({ Table: z.object({ LatestStreamArn: z.string().nullish() }) });
const stream = z.object({
  StreamDescription: z.object({ Shards: listOf(z.unknown()), LastEvaluatedShardId: z.string().nullish() }),
});

export const awsDynamoDbStreams = defineAwsScaler({
  type: "aws-dynamodb-streams",
  parameters: {
    tableName: { schema: text(), doc: "The table whose stream is read." },
    shardCount: { schema: integer().default(2), role: "target", doc: "Shards per replica." },
    activationShardCount: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this many.",
    },
  },
  metricName: ({ tableName }) => tableName && `aws-dynamodb-streams-${tableName}`,
  workInProgress: () => "unknown",
  minIntervalMs: 10_000,
  example: { tableName: "orders" },

  query: ({ tableName }) => ({ TableName: tableName }),

  async read(call, query) {
    // Asked each time, because a stream that is turned off and on again is a new one.
    const StreamArn = (await call(DYNAMODB, "DescribeTable", query, table)).Table.LatestStreamArn;
    if (!StreamArn) throw misconfigured(`the table ${query.TableName} has no stream; turn it on`);
    const pages = awsPages(
      (ExclusiveStartShardId?: string) =>
        call(STREAMS, "DescribeStream", { StreamArn, ExclusiveStartShardId }, stream),
      (page) => page.StreamDescription.LastEvaluatedShardId,
    );
    let value = 0;
    for await (const { StreamDescription } of pages) value += StreamDescription.Shards.length;
    return { samples: [{ value }] };
  },
});
