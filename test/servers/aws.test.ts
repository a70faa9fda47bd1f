// CloudWatch, DynamoDB and Kinesis against moto. Answers that moto cannot give come from a stand-in.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { awsCloudWatch } from "../../scalers/aws-cloudwatch.js";
import { awsDynamoDbStreams } from "../../scalers/aws-dynamodb-streams.js";
import { awsDynamoDb } from "../../scalers/aws-dynamodb.js";
import { awsKinesisStream } from "../../scalers/aws-kinesis-stream.js";
import { verifySignature } from "../lab/aws.js";
import { AWS_KEYS } from "../lab/objects.js";
import { startSqs } from "../lab/sqs.js";
import { metricNameOf, open, readValue } from "../lab/triggers.js";

let moto;
beforeAll(async () => void (moto = await startSqs()));

const trigger = (metadata, awsEndpoint = moto.endpoint) => ({
  auth: AWS_KEYS,
  metadata: { awsRegion: moto.region, awsEndpoint, ...metadata },
});

/** Gives the answers in turn. An answer may be `[status, headers]`. */
async function standIn(...answers) {
  const asked = [];
  const server = createServer(async (request, response) => {
    const [{ method, headers }, body] = [request, await text(request)];
    const signer = verifySignature({ method, headers, body, url: new URL(url) }, AWS_KEYS.awsSecretAccessKey);
    const answer = answers[asked.push({ ...signer, input: JSON.parse(body) }) - 1];
    if (Array.isArray(answer)) response.writeHead(...answer).end();
    else response.end(JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, asked };
}

describe("aws-cloudwatch", () => {
  const AGE = {
    namespace: "Shop",
    metricName: "Age",
    dimensionName: "Queue;Zone",
    dimensionValue: "mail;a",
    metricStatPeriod: "60",
  };
  const NOW = Math.floor(Date.now() / 60_000) * 60_000 + 30_000;
  const read = (metadata, url) =>
    readValue(awsCloudWatch, trigger({ ...AGE, ...metadata }, url), { now: () => NOW });
  const series = (Label, Values, StatusCode = "Complete") => ({ Label, Values, StatusCode });

  beforeAll(async () => {
    const Dimensions = [
      { Name: "Queue", Value: "mail" },
      { Name: "Zone", Value: "a" },
    ];
    const point = ([secondsAgo, Value]) => ({
      MetricName: "Age",
      Dimensions,
      Value,
      Timestamp: NOW / 1000 - secondsAgo,
    });
    const MetricData = [
      [10, 999],
      [50, 10],
      [60, 30],
      [120, 7],
    ].map(point);
    await moto.callService("monitoring", "GraniteServiceVersion20100801.PutMetricData", {
      Namespace: "Shop",
      MetricData,
    });
  });

  test.each([
    ["the newest whole period", {}, 20],
    ["the statistic that is asked for", { metricStat: "Maximum" }, 30],
    ["an earlier period, with an offset", { metricEndTimeOffset: "60" }, 7],
    ["minMetricValue when there is no point", { dimensionValue: "video;a", minMetricValue: "1.5" }, 1.5],
  ])("reads %s", async (_, metadata, value) => expect(await read(metadata)).toBe(value));

  test.each([{}, { minMetricValue: "0", ignoreNullValues: "false" }])(
    "no point is an error with %j",
    (metadata) => expect(read({ dimensionValue: "video;a", ...metadata })).rejects.toThrow("no point"),
  );

  test("an ExternalMetric gets each series of an expression, from every page", async () => {
    const { url, asked } = await standIn(
      {
        NextToken: "more",
        MetricDataResults: [series("mail", [4], "PartialData"), series("video", [], "PartialData")],
      },
      { MetricDataResults: [series("mail", [1]), series("video", [9, 2])] },
    );
    const opened = await open(awsCloudWatch, {
      ...trigger({ expression: "SELECT 1", awsAccountId: "1" }, url),
      series: "many",
    });
    expect((await opened.read()).samples).toEqual([
      { value: 4, labels: { label: "mail" } },
      { value: 9, labels: { label: "video" } },
    ]);
    expect(asked[1]).toMatchObject({
      service: "monitoring",
      input: {
        NextToken: "more",
        MetricDataQueries: [{ Expression: "SELECT 1", Period: 300, AccountId: "1" }],
      },
    });
  });

  test.each(["PartialData", "InternalError", "Forbidden"])(
    "the status %s is an error, and not 0",
    async (status) => {
      const { url } = await standIn({ MetricDataResults: [series("a", [], status)] });
      await expect(read({}, url)).rejects.toThrow(/only part|forbids/);
    },
  );

  test("a refusal names the IAM action, and throttling passes Retry-After on", async () => {
    const { url } = await standIn([403, {}], [429, { "retry-after": "20" }]);
    await expect(read({}, url)).rejects.toThrow("allow cloudwatch:GetMetricData");
    await expect(read({}, url)).rejects.toMatchObject({ code: "UNAVAILABLE", retryAfterMs: 20_000 });
  });

  test.each([
    [{ metricStatPeriod: "45" }, "multiple of 60"],
    [{ metricCollectionTime: "90" }, "multiple of metricStatPeriod"],
    [{ dimensionValue: "mail" }, "one value for each"],
    [{ metricName: "" }, "or expression"],
  ])("refuses %j", (metadata, message) => expect(read(metadata)).rejects.toThrow(message));
});

describe("DynamoDB", () => {
  const dynamo = (action, input) => moto.callService("dynamodb", `DynamoDB_20120810.${action}`, input);
  const WAITING = {
    tableName: "tasks",
    keyConditionExpression: "#s = :s",
    expressionAttributeNames: '{"#s": "state"}',
    expressionAttributeValues: '{":s": {"S": "waiting"}}',
  };

  beforeAll(async () => {
    const keys = {
      BillingMode: "PAY_PER_REQUEST",
      KeySchema: [
        { AttributeName: "state", KeyType: "HASH" },
        { AttributeName: "id", KeyType: "RANGE" },
      ],
      AttributeDefinitions: [
        { AttributeName: "state", AttributeType: "S" },
        { AttributeName: "id", AttributeType: "N" },
      ],
    };
    await dynamo("CreateTable", { TableName: "plain", ...keys });
    await dynamo("CreateTable", {
      TableName: "tasks",
      ...keys,
      StreamSpecification: { StreamEnabled: true, StreamViewType: "KEYS_ONLY" },
    });
    // Five of these are more than the megabyte that one page holds.
    for (let id = 0; id < 6; id++) {
      const Item = {
        state: { S: id < 5 ? "waiting" : "done" },
        id: { N: `${id}` },
        rush: { BOOL: id < 2 },
        body: { S: "x".repeat(300_000) },
      };
      await dynamo("PutItem", { TableName: "tasks", Item });
    }
  });

  test("counts the items on every page", async () => {
    expect(await readValue(awsDynamoDb, trigger(WAITING))).toBe(5);
    const rushed = {
      filterExpression: "rush = :r",
      expressionAttributeValues: '{":s": {"S": "waiting"}, ":r": {"BOOL": true}}',
    };
    expect(await readValue(awsDynamoDb, trigger({ ...WAITING, ...rushed }))).toBe(2);
  });

  test("a missing table, or an answer with no count, is an error", async () => {
    await expect(readValue(awsDynamoDb, trigger({ ...WAITING, tableName: "none" }))).rejects.toThrow(
      "ResourceNotFound",
    );
    await expect(readValue(awsDynamoDb, trigger(WAITING, (await standIn({})).url))).rejects.toThrow(
      "not in AWS's format",
    );
  });

  test.each(['{":n": {"N": 1}}', '{":n": 1}', '{":n": {}}', "{"])(
    "refuses the values %s",
    (expressionAttributeValues) =>
      expect(readValue(awsDynamoDb, trigger({ ...WAITING, expressionAttributeValues }))).rejects.toThrow(
        "must be JSON such as",
      ),
  );

  test("counts a stream's shards, and says so when there is no stream", async () => {
    expect(await readValue(awsDynamoDbStreams, trigger({ tableName: "tasks" }))).toBe(1);
    await expect(readValue(awsDynamoDbStreams, trigger({ tableName: "plain" }))).rejects.toThrow(
      "has no stream",
    );
  });

  test("counts the shards on every page", async () => {
    const page = (count, LastEvaluatedShardId) => ({
      StreamDescription: { Shards: Array(count).fill({}), LastEvaluatedShardId },
    });
    const { url, asked } = await standIn({ Table: { LatestStreamArn: "arn" } }, page(100, "s100"), page(3));
    expect(await readValue(awsDynamoDbStreams, trigger({ tableName: "tasks" }, url))).toBe(103);
    expect(asked[2].input).toEqual({ StreamArn: "arn", ExclusiveStartShardId: "s100" });
  });
});

test("aws-kinesis-stream counts open shards, and a missing stream is an error", async () => {
  await moto.callService("kinesis", "Kinesis_20131202.CreateStream", { StreamName: "orders", ShardCount: 3 });
  expect(await readValue(awsKinesisStream, trigger({ streamName: "orders" }))).toBe(3);
  await expect(readValue(awsKinesisStream, trigger({ streamName: "none" }))).rejects.toThrow(
    "ResourceNotFound",
  );
});

test.each([
  [awsDynamoDb, "aws-dynamodb-tasks"],
  [awsDynamoDbStreams, "aws-dynamodb-streams-tasks"],
  [awsKinesisStream, "aws-kinesis-orders"],
])("the metric has KEDA's name (%#)", (scaler, name) =>
  expect(metricNameOf(scaler, { tableName: "tasks", streamName: "orders" })).toBe(name),
);
