import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { awsSqsQueue } from "../../scalers/aws-sqs-queue.js";
import { podEnvironment } from "../lab/aws.js";
import { scratchFolder } from "../lab/processes.js";
import { startSqs } from "../lab/sqs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";

const KEYS = { awsAccessKeyID: "test", awsSecretAccessKey: "test" };
const OWN_ROLE = "arn:aws:iam::123456789012:role/scaler";
let sqs;

beforeAll(async () => {
  sqs = await startSqs();
});

const open = (queueURL, metadata, trigger = { auth: KEYS }) =>
  opened(awsSqsQueue, {
    metadata: { queueURL, awsRegion: sqs.region, awsEndpoint: sqs.endpoint, ...metadata },
    ...trigger,
  });
const valueOf = async (...trigger) => (await open(...trigger)).value();

async function filled(name, count, queues = sqs) {
  const url = await queues.createQueue(name);
  await queues.send(url, count);
  return url;
}

test("counts in-flight and delayed messages as each definition asks, on one client", async () => {
  const url = await filled("orders", 12);
  await sqs.receive(url, 12);
  await sqs.send(url, 5, { DelaySeconds: 900 });
  const triggers = await Promise.all(
    [{}, { scaleOnInFlight: "false" }, { scaleOnDelayed: "true" }].map((metadata) => open(url, metadata)),
  );
  for (const { client, prepared } of triggers) {
    expect(prepared.endpoint).toEqual(triggers[0].prepared.endpoint);
    const context = { signal: AbortSignal.timeout(20_000) };
    const readings = await Promise.all(
      triggers.map((other) => awsSqsQueue.read(client, other.prepared.query, context)),
    );
    expect(readings.map(({ samples }) => samples[0].value)).toEqual([12, 0, 17]);
  }
});

test("finds a FIFO queue by URL and by name, in its original case", async () => {
  const url = await filled("OrderEvents.fifo", 3);
  for (const queue of [url, `${url}/`, "OrderEvents.fifo"]) expect(await valueOf(queue)).toBe(3);
  expect(await failureOf(valueOf("orderevents.fifo"))).toMatch(/QueueDoesNotExist/);
});

test("a deleted queue is an error until it is back", async () => {
  const QueueUrl = await filled("brief", 2);
  const trigger = await open("brief");
  expect(await trigger.value()).toBe(2);
  await sqs.purge(QueueUrl);
  expect(await trigger.value()).toBe(0);
  await sqs.call("DeleteQueue", { QueueUrl });
  expect(await failureOf(trigger.read())).toMatch(
    /^FAILED_PRECONDITION .*QueueDoesNotExist; check queueURL and awsRegion/,
  );
  await filled("brief", 1);
  expect(await trigger.value()).toBe(1);
});

test("one role reads each of two regions", async () => {
  podEnvironment({ AWS_ENDPOINT_URL_STS: sqs.endpoint });
  await filled("regional", 1, sqs.inRegion("eu-west-1"));
  await filled("regional", 2, sqs.inRegion("ap-south-1"));
  const role = { auth: { ...KEYS, awsRoleArn: OWN_ROLE } };
  expect(await valueOf("regional", { awsRegion: "eu-west-1" }, role)).toBe(1);
  expect(await valueOf("regional", { awsRegion: "ap-south-1" }, role)).toBe(2);
});

test("the pod's web identity reads its own account, and a role in another account reads that one", async () => {
  const token = join(scratchFolder("token"), "token");
  writeFileSync(token, "service-account-token");
  podEnvironment({
    AWS_ENDPOINT_URL_STS: sqs.endpoint,
    AWS_WEB_IDENTITY_TOKEN_FILE: token,
    AWS_ROLE_ARN: OWN_ROLE,
  });
  await filled("private", 4);
  const as = (roleArn) => ({ podIdentity: { provider: "aws", roleArn }, permissions: { podIdentity: true } });
  expect(await valueOf("private", {}, as(undefined))).toBe(4);
  expect(await valueOf("private", {}, as(OWN_ROLE))).toBe(4);
  const stranger = as("arn:aws:iam::999999999999:role/scaler");
  expect(await failureOf(valueOf("private", {}, stranger))).toMatch(/QueueDoesNotExist/);
});
