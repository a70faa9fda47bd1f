import type { AwsService } from "./kit/aws/json-api.js";
import { awsPages, defineAwsScaler } from "./kit/aws/scaler.js";
import { countInTime, integer, listOf, parsed, text, z } from "./kit/index.js";
import { jsonOrNothing } from "./kit/oauth.js";

export const DYNAMODB: AwsService = {
  name: "dynamodb",
  id: "DYNAMODB",
  target: "DynamoDB_20120810",
  jsonVersion: "1.0",
};

const names = parsed(
  'JSON such as {"#s": "status"}',
  (value) => z.record(z.string(), z.string()).safeParse(jsonOrNothing(value)).data,
);

/** KEDA takes a binary value as plain text, and DynamoDB wants it in base64. */
const attribute: z.ZodType = z.union([
  z.strictObject({ S: z.string() }),
  z.strictObject({ N: z.string() }),
  z.strictObject({ BOOL: z.boolean() }),
  z.strictObject({ B: z.string().transform((bytes) => Buffer.from(bytes).toString("base64")) }),
  z
    .strictObject({ NULL: z.unknown() })
    .refine((value) => "NULL" in value)
    .transform(() => ({ NULL: true })),
  z.strictObject({ L: listOf(z.lazy(() => attribute)) }),
  z.strictObject({
    M: z.record(
      z.string(),
      z.lazy(() => attribute),
    ),
  }),
]);

const values = parsed(
  'JSON such as {":s": {"S": "waiting"}}',
  (value) => z.record(z.string(), attribute).safeParse(jsonOrNothing(value)).data,
);

const counted = z.object({ Count: z.int(), LastEvaluatedKey: z.looseObject({}).nullish() });

export const awsDynamoDb = defineAwsScaler({
  type: "aws-dynamodb",
  parameters: {
    tableName: { schema: text(), doc: "The table." },
    indexName: { schema: text().optional(), doc: "A secondary index to query." },
    keyConditionExpression: { schema: text(), doc: "Which items to count." },
    filterExpression: { schema: text().optional(), doc: "Leaves some of those out." },
    expressionAttributeNames: { schema: names.optional(), doc: "What each `#name` stands for." },
    expressionAttributeValues: { schema: values, doc: "What each `:value` stands for." },
    targetValue: { schema: integer().optional(), role: "target", doc: "Items per replica." },
    activationTargetValue: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this many.",
    },
  },
  metricName: ({ tableName }) => tableName && `aws-dynamodb-${tableName}`,
  workInProgress: () => "unknown",
  minIntervalMs: 5_000,
  differences: [{ text: "every page is counted, where KEDA stops after the first megabyte of items" }],
  example: {
    tableName: "tasks",
    keyConditionExpression: "state = :s",
    expressionAttributeValues: '{":s": {"S": "a"}}',
  },

  query: (values) => ({
    TableName: values.tableName,
    IndexName: values.indexName,
    KeyConditionExpression: values.keyConditionExpression,
    FilterExpression: values.filterExpression,
    ExpressionAttributeNames: values.expressionAttributeNames,
    ExpressionAttributeValues: values.expressionAttributeValues,
    Select: "COUNT",
  }),

  read: (call, query, context) =>
    countInTime(
      context,
      async (reader, add) => {
        const pages = awsPages(
          (ExclusiveStartKey?: object) =>
            call(DYNAMODB, "Query", { ...query, ExclusiveStartKey }, counted, reader),
          (page) => page.LastEvaluatedKey,
        );
        for await (const { Count } of pages) add(Count);
      },
      { mayUseUpRateLimit: true },
    ),
});
