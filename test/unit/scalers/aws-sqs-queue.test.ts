// The stand-ins here show what moto cannot: signatures, refusals and expiry.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { awsSqsQueue } from "../../../scalers/aws-sqs-queue.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { describeProblem } from "../../../scalers/contract/problem.js";
import { podEnvironment, verifySignature } from "../../lab/aws.js";
import { scratchFolder } from "../../lab/processes.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { cautionsFor } from "../../lab/triggers.js";
import { until } from "../../lab/wait.js";

const QUEUE = "https://sqs.eu-west-1.amazonaws.com/123456789012/OrderEvents.fifo";
const ROLE = "arn:aws:iam::123456789012:role/scaler";
const KEYS = { awsAccessKeyID: "AKID", awsSecretAccessKey: "key-secret" };
const ALLOWED = { permissions: { podIdentity: true } };

const trigger = ({ metadata, ...rest } = {}) => ({
  auth: KEYS,
  ...rest,
  metadata: { queueURL: QUEUE, awsRegion: "eu-west-1", ...metadata },
});
const prepare = (change) => prepareTestTrigger(awsSqsQueue, trigger(change));

describe("parameters", () => {
  const keys = { accessKeyId: "AKID", secretAccessKey: "key-secret" };
  const fromEnv = {
    metadata: { awsAccessKeyID: "AKID", awsSecretAccessKeyFromEnv: "S" },
    env: { S: "key-secret" },
  };

  test.each([
    ["keys", {}, { keys }],
    [
      "the other spelling",
      { auth: { awsAccessKeyId: "AKID", awsSecretAccessKey: "key-secret\n" } },
      { keys },
    ],
    ["keys in the workload's variables", { auth: {}, ...fromEnv }, { keys }],
    ["keys and a role", { auth: { ...KEYS, awsRoleArn: ROLE } }, { keys, role: { arn: ROLE } }],
  ])("%s need no permission", (_name, change, identity) => {
    expect(prepare(change).endpoint.identity).toEqual({ region: "eu-west-1", ...identity });
  });

  test.each([
    ["podIdentity aws", { podIdentity: { provider: "aws" } }, {}],
    [
      "podIdentity aws with a role",
      { podIdentity: { provider: "aws", roleArn: ROLE, externalID: "x" } },
      { role: { arn: ROLE, externalId: "x", tryWebIdentity: true } },
    ],
    ["podIdentity aws-eks", { podIdentity: { provider: "aws-eks", roleArn: ROLE } }, { role: { arn: ROLE } }],
    ["identityOwner operator", { metadata: { identityOwner: "operator" } }, {}],
    ["a role alone", { auth: { awsRoleArn: ROLE } }, { role: { arn: ROLE } }],
  ])("%s needs the operator's permission", (_name, change, identity) => {
    expect(() => prepare(change)).toThrow(/--allow-pod-identity=default/);
    expect(prepare({ ...change, ...ALLOWED }).endpoint.identity).toEqual({
      region: "eu-west-1",
      ...identity,
    });
  });

  test.each([
    [{ auth: {} }, /no AWS credentials/],
    [{ auth: { awsAccessKeyID: "AKID" } }, /go together/],
    [{ auth: {}, metadata: KEYS }, /metadata.awsSecretAccessKey is not read/],
    [{ metadata: { awsRegion: "" } }, /awsRegion is required/],
    [{ metadata: { awsRegion: "example.com/" } }, /awsRegion must be a region/],
    [{ metadata: { queueURL: "https://sqs.eu-west-1.amazonaws.com/orders" } }, /ACCOUNT\/NAME/],
    [{ metadata: { queueURL: "arn:aws:sqs:eu-west-1:123456789012:orders" } }, /queueURL must be/],
    [{ metadata: { awsEndpoint: "localstack:4566" } }, /awsEndpoint must be an http/],
    [{ metadata: { awsEndpoint: "http://169.254.1.1" } }, /link-local/],
    [{ metadata: { queueLength: "1.5" } }, /whole number/],
    [{ metadata: { timeout: "soon" } }, /timeout must be a duration/],
  ])("refuses %j", (change, message) => expect(() => prepare(change)).toThrow(message));

  test("names the metric after the queue, which may come from a variable", () => {
    const { queue } = prepare({
      metadata: { queueURL: "", queueURLFromEnv: "APP_Q" },
      env: { APP_Q: QUEUE },
    }).query;
    expect(awsSqsQueue.metricName({ queueURL: queue })).toBe("aws-sqs-OrderEvents.fifo");
    expect(awsSqsQueue.metricName({})).toBeUndefined();
  });

  test("cautions against a queue in another region", () => {
    const queueURL = "https://sqs.eu-west-1.amazonaws.com/123456789012/orders";
    expect(cautionsFor(awsSqsQueue, { queueURL, awsRegion: "eu-west-1" })).toEqual([]);
    expect(cautionsFor(awsSqsQueue, { queueURL, awsRegion: "us-east-1" }).map(describeProblem)).toEqual([
      expect.stringContaining("another region than awsRegion"),
    ]);
  });
});

const COUNTS = {
  body: { Attributes: { ApproximateNumberOfMessages: "2", ApproximateNumberOfMessagesNotVisible: "3" } },
};
const refusal = (status, type) => ({
  status,
  body: { __type: `com.amazonaws.sqs#${type}`, message: "private words" },
});
const actionOf = ({ headers }) => headers["x-amz-target"].replace("AmazonSQS.", "");

async function against(answer, { metadata, ...change } = {}) {
  const sqs = await recordingServer(answer);
  return {
    sqs,
    ...(await opened(awsSqsQueue, trigger({ ...change, metadata: { awsEndpoint: sqs.url, ...metadata } }))),
  };
}

describe("requests", () => {
  test("all wait while one queue's are throttled, and for longer each time", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    let answer = refusal(400, "RequestThrottled");
    const { sqs, read } = await against(() => answer);
    const metadata = { awsEndpoint: sqs.url, queueURL: `${QUEUE.slice(0, -5)}2` };
    const other = await opened(awsSqsQueue, trigger({ metadata }));
    for (const retryAfterMs of [1_000, 2_000]) {
      await expect(read()).rejects.toMatchObject({ retryAfterMs });
      const calls = sqs.requests.length;
      await expect(other.read()).rejects.toMatchObject({ retryAfterMs });
      expect(sqs.requests).toHaveLength(calls);
      vi.advanceTimersByTime(retryAfterMs);
    }
    answer = COUNTS;
    expect(await other.value()).toBe(5);
  });

  test("are signed for the region, carry the session token and share a connection", async () => {
    const { sqs, value, prepared } = await against(() => COUNTS, {
      auth: { ...KEYS, awsSessionToken: "temporary\n" },
    });
    const before = JSON.stringify(prepared);
    for (let read = 0; read < 5; read++) expect(await value()).toBe(5);
    expect(verifySignature(sqs.requests[0], "key-secret")).toEqual({
      keyId: "AKID",
      region: "eu-west-1",
      service: "sqs",
    });
    expect(sqs.requests[0].headers["x-amz-security-token"]).toBe("temporary");
    expect(sqs.connections).toBe(1);
    expect(JSON.stringify(prepared)).toBe(before);
  });

  test.each([
    [{}, 2],
    [{ scaleOnInFlight: "true" }, 5],
  ])("with %j count %i for a strategy that adds to the running Jobs", async (metadata, count) =>
    expect(await (await against(() => COUNTS, { metadata, wantsWorkInProgress: false })).value()).toBe(count),
  );

  test("never go to the host in queueURL", async () => {
    const [regional, named] = [await recordingServer(() => COUNTS), await recordingServer(() => COUNTS)];
    podEnvironment({ AWS_ENDPOINT_URL_SQS: regional.url });
    await (await opened(awsSqsQueue, trigger({ metadata: { queueURL: `${named.url}/1/orders` } }))).read();
    expect([regional.requests.length, named.requests.length]).toEqual([1, 0]);
  });

  test.each([
    ["resolved", { body: { QueueUrl: QUEUE } }, QUEUE],
    ["sent as it is when the lookup is denied", refusal(403, "AccessDenied"), "orders"],
  ])("a bare name is %s, once", async (_name, lookup, sent) => {
    const answer = (request) => (actionOf(request) === "GetQueueUrl" ? lookup : COUNTS);
    const { sqs, value } = await against(answer, { metadata: { queueURL: "orders" } });
    expect([await value(), await value()]).toEqual([5, 5]);
    expect(sqs.requests.map(({ body }) => JSON.parse(body).QueueUrl)).toEqual([undefined, sent, sent]);
  });

  test.each([
    [{ body: {} }, /^FAILED_PRECONDITION ApproximateNumberOfMessages in the answer/],
    [{ body: { Attributes: { ApproximateNumberOfMessages: "2" } } }, /MessagesNotVisible in the answer/],
    [{ body: "private words" }, /not in AWS's format/],
    [refusal(403, "AccessDenied"), /^FAILED_PRECONDITION .*AccessDenied; allow sqs:GetQueueAttributes/],
    [refusal(403, "ExpiredToken"), /ExpiredToken; .*replace them/],
    [refusal(403, "InvalidClientTokenId"), /check awsAccessKeyID/],
    [refusal(400, "RequestThrottled"), /^UNAVAILABLE .*RequestThrottled/],
    [refusal(400, "private words"), /400 Bad Request/],
    [{ status: 502, body: "<p>private words</p>" }, /^UNAVAILABLE .*502 Bad Gateway/],
    [{ body: " ".repeat(9_000_000) }, /^RESOURCE_EXHAUSTED/],
  ])("answer %# is an error that quotes nothing", async (answer, message) => {
    const failure = await failureOf((await against(() => answer)).read());
    expect(failure).toMatch(message);
    expect(failure).not.toContain("private");
  });
});

describe("roles", () => {
  const DENIED = {
    status: 403,
    body: "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>",
  };
  const WITH_ROLE = { auth: { ...KEYS, awsRoleArn: ROLE } };
  const POD = { podIdentity: { provider: "aws", roleArn: ROLE, externalID: "shop" }, ...ALLOWED };

  async function startSts(denies = () => false, variables = {}) {
    const forms = [];
    const server = await recordingServer(({ body }) => {
      const form = Object.fromEntries(new URLSearchParams(body));
      forms.push(form);
      const expiry = new Date(Date.now() + 3_600_000).toISOString();
      const credentials = `<Credentials><AccessKeyId>ASIA${forms.length}</AccessKeyId><SecretAccessKey>role-secret</SecretAccessKey><SessionToken>t</SessionToken><Expiration>${expiry}</Expiration></Credentials>`;
      const { Action } = form;
      return denies(form)
        ? DENIED
        : {
            body: `<${Action}Response><${Action}Result>${credentials}</${Action}Result></${Action}Response>`,
          };
    });
    podEnvironment({ AWS_ENDPOINT_URL_STS: server.url, ...variables });
    return forms;
  }
  const lastKey = (sqs) => verifySignature(sqs.requests.at(-1), "role-secret").keyId;

  test("one is assumed once for many reads, renewed before it expires, and used while STS fails", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const passMinutes = (minutes) => vi.setSystemTime(Date.now() + minutes * 60_000);
    let down = false;
    const forms = await startSts(() => down);
    const { sqs, read } = await against(() => COUNTS, WITH_ROLE);

    await Promise.all(Array.from({ length: 10 }, () => read()));
    passMinutes(50);
    await read();
    expect(forms).toEqual([expect.objectContaining({ Action: "AssumeRole", RoleArn: ROLE })]);

    passMinutes(7);
    await until("the new key signs", async () => (await read()) && lastKey(sqs) !== "ASIA1");
    down = true;
    passMinutes(57);
    await read();
    passMinutes(4);
    expect(await failureOf(read())).toMatch(/cannot assume the role: .*AccessDenied/);
  });

  test("the pod's token goes to STS alone; if the role does not trust it, the pod's own role assumes it", async () => {
    const token = join(scratchFolder("token"), "token");
    writeFileSync(token, "pod-token");
    const forms = await startSts(({ RoleArn, WebIdentityToken }) => RoleArn === ROLE && WebIdentityToken, {
      AWS_WEB_IDENTITY_TOKEN_FILE: token,
      AWS_ROLE_ARN: `${ROLE}-of-pod`,
    });
    const { sqs, read } = await against(() => COUNTS, POD);
    await read();
    expect(forms).toMatchObject([
      { Action: "AssumeRoleWithWebIdentity", RoleArn: ROLE, WebIdentityToken: "pod-token" },
      { Action: "AssumeRoleWithWebIdentity", RoleArn: `${ROLE}-of-pod` },
      { Action: "AssumeRole", RoleArn: ROLE, ExternalId: "shop" },
    ]);
    expect(sqs.requests.map(actionOf)).toEqual(["GetQueueAttributes"]);
    expect(lastKey(sqs)).toBe("ASIA3");
  });

  test("one is assumed again when its session is refused", async () => {
    const forms = await startSts();
    const { value } = await against(
      () => (forms.length === 1 ? refusal(403, "ExpiredToken") : COUNTS),
      WITH_ROLE,
    );
    expect([await value(), forms.length]).toEqual([5, 2]);
  });

  test("a pod without an identity says so", async () => {
    await startSts();
    const { read } = await against(() => COUNTS, POD);
    expect(await failureOf(read())).toMatch(/^FAILED_PRECONDITION .*pod has no AWS identity/);
  });

  test("a read does not wait for an STS that hangs", async () => {
    const sts = await recordingServer(() => new Promise(() => {}));
    podEnvironment({ AWS_ENDPOINT_URL_STS: sts.url });
    const abort = new AbortController();
    const reading = (await against(() => COUNTS, WITH_ROLE)).read({ signal: abort.signal });
    await until("STS is asked", () => sts.requests.length > 0);
    abort.abort(new Error("given up"));
    await expect(reading).rejects.toThrow("given up");
  });
});
