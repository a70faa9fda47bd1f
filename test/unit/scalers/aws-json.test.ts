// What moto cannot show of CloudWatch and DynamoDB. The stand-ins answer as the services' API references say.
import { partition } from "@aws-sdk/core/client";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { awsCloudWatch } from "../../../scalers/aws-cloudwatch.js";
import { awsDynamoDb, DYNAMODB } from "../../../scalers/aws-dynamodb.js";
import { awsServiceUrl } from "../../../scalers/kit/aws/hosts.js";
import { podEnvironment } from "../../lab/aws.js";
import { AWS_KEYS } from "../../lab/objects.js";
import { opened, recordingServer } from "../../lab/trigger-reads.js";

async function against(scaler, metadata, answer, auth = AWS_KEYS) {
  const server = await recordingServer(answer);
  return opened(scaler, { metadata: { awsRegion: "eu-west-1", awsEndpoint: server.url, ...metadata }, auth });
}

describe("aws-dynamodb", () => {
  const tasks = {
    tableName: "t",
    keyConditionExpression: "s = :s",
    expressionAttributeValues: '{":s": {"S": "a"}}',
  };
  const more = { body: { Count: 1_000, LastEvaluatedKey: { id: { N: "1" } } } };
  const refusal = (name) => ({ status: 400, body: { __type: `com.amazonaws.dynamodb.v20120810#${name}` } });

  test.each([
    ["time runs out", new Promise(() => {}), 3_000],
    ["it is throttled", refusal("ProvisionedThroughputExceededException"), 3_000],
    ["there are over 100 pages", more, 100_000],
  ])("gives a lower bound when %s", async (_name, later, value) => {
    let pages = 0;
    const { read } = await against(awsDynamoDb, tasks, () => (++pages > 3 ? later : more));
    const context = {
      timeoutMs: later instanceof Promise ? 5_000 : 20_000,
      signal: AbortSignal.timeout(20_000),
    };
    expect(await read(context)).toEqual({ samples: [{ value }], lowerBound: true });
  });

  test.each([
    ["ThrottlingException", "AKID", 1],
    ["RequestLimitExceeded", "AKID", 1],
    ["ThrottlingException", "OTHER", 2],
    ["ProvisionedThroughputExceededException", "AKID", 2],
  ])("after %s, a read of another table with %s makes it %i calls", async (name, awsAccessKeyID, calls) => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const { url, requests } = await recordingServer(() => refusal(name));
    const readOf = async (tableName, awsAccessKeyID) => {
      const metadata = { ...tasks, tableName, awsRegion: "eu-west-1", awsEndpoint: url };
      return (await opened(awsDynamoDb, { metadata, auth: { ...AWS_KEYS, awsAccessKeyID } })).read();
    };
    await expect(readOf("t", "AKID")).rejects.toMatchObject({ retryAfterMs: 1_000 });
    await expect(readOf("other", awsAccessKeyID)).rejects.toThrow(name);
    expect(requests).toHaveLength(calls);
  });

  test("assumes its role again when the session is refused", async () => {
    const sts = await recordingServer(() => {
      const expiry = new Date(Date.now() + 3_600_000).toISOString();
      const credentials = `<AccessKeyId>A</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t${sts.requests.length}</SessionToken><Expiration>${expiry}</Expiration>`;
      return {
        body: `<AssumeRoleResponse><AssumeRoleResult><Credentials>${credentials}</Credentials></AssumeRoleResult></AssumeRoleResponse>`,
      };
    });
    podEnvironment({ AWS_ENDPOINT_URL_STS: sts.url });
    const answer = ({ headers }) =>
      headers["x-amz-security-token"] === "t1" ? refusal("ExpiredTokenException") : { body: { Count: 4 } };
    const { value } = await against(awsDynamoDb, tasks, answer, {
      ...AWS_KEYS,
      awsRoleArn: "arn:aws:iam::1:role/a",
    });
    expect([await value(), await value(), sts.requests.length]).toEqual([4, 4, 2]);
  });
});

describe("aws-cloudwatch", () => {
  const NOW = 6_000_030;
  const metric = {
    namespace: "A",
    metricName: "B",
    metricStatPeriod: "60",
    metricCollectionTime: "60",
    minMetricValue: "0",
  };
  /** The last whole minutes, newest first. */
  const minutes =
    (values) =>
    ({ body }) => {
      const { StartTime, EndTime } = JSON.parse(body);
      const points = values
        .map((value, ago) => [NOW - 90 - ago * 60, value])
        .filter(([start, value]) => value !== null && start >= StartTime && start < EndTime);
      const result = {
        StatusCode: "Complete",
        Timestamps: points.map(([start]) => start),
        Values: points.map(([, value]) => value),
      };
      return { body: { MetricDataResults: [result] } };
    };

  test.each([
    [[null, null, 900, 800], {}, 900],
    [[null, null, 900, 800], { metricEndTimeOffset: "0" }, 0],
    [[100, 900, 900, 950, 999], { metricStat: "Sum" }, 950],
    [[100, 900, 900, 950, 999], {}, 100],
    [[null, null, null, null, 999], { metricStat: "Sum" }, 0],
  ])("reads the minutes %j with %j as %i", async (values, metadata, expected) => {
    const { value } = await against(awsCloudWatch, { ...metric, ...metadata }, minutes(values));
    expect(await value({ now: () => NOW * 1000 })).toBe(expected);
  });
});

describe("hosts", () => {
  function hostOf(service, region, { fips, dualStack } = {}) {
    podEnvironment({ AWS_USE_FIPS_ENDPOINT: fips, AWS_USE_DUALSTACK_ENDPOINT: dualStack });
    return awsServiceUrl(service, { identity: { region } }).host;
  }

  test.each([
    "eu-west-1",
    "cn-north-1",
    "eusc-de-east-1",
    "us-gov-west-1",
    "us-iso-east-1",
    "us-isob-east-1",
    "us-isof-south-1",
    "eu-isoe-west-1",
  ])("in %s have the domains that the SDK knows", (region) => {
    const { dnsSuffix, dualStackDnsSuffix } = partition(region);
    expect(hostOf(DYNAMODB, region)).toBe(`dynamodb.${region}.${dnsSuffix}`);
    expect(hostOf(DYNAMODB, region, { dualStack: "true" })).toBe(`dynamodb.${region}.${dualStackDnsSuffix}`);
  });

  const secrets = { name: "secretsmanager", id: "SECRETS_MANAGER" };
  const streams = { hostPrefix: "streams.dynamodb", id: "DYNAMODB_STREAMS" };

  test.each([
    [DYNAMODB, "us-east-1", { fips: "true" }, "dynamodb-fips.us-east-1.amazonaws.com"],
    [DYNAMODB, "us-gov-west-1", { fips: "true" }, "dynamodb.us-gov-west-1.amazonaws.com"],
    [secrets, "us-gov-west-1", { fips: "true" }, "secretsmanager-fips.us-gov-west-1.amazonaws.com"],
    [secrets, "us-east-1", { dualStack: "true" }, "secretsmanager.us-east-1.amazonaws.com"],
    [streams, "us-east-1", { fips: "true", dualStack: "true" }, "streams-dynamodb-fips.us-east-1.api.aws"],
  ])("follow the services' endpoint rules (%#)", (service, region, options, host) =>
    expect(hostOf(service, region, options)).toBe(host),
  );
});
