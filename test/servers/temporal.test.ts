// Temporal's own development server. It has no TLS or API keys, so a stand-in checks those.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { GrpcClient } from "../../scalers/kit/net/grpc.js";
import { grpcMethod } from "../../scalers/kit/net/protobuf.js";
import { refusingLinkLocal } from "../../scalers/contract/addresses.js";
import { temporal } from "../../scalers/temporal/index.js";
import { createAuthority, serverCertificate } from "../lab/certificates.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { programFrom } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

const SERVICE = "/temporal.api.workflowservice.v1.WorkflowService";
let port, endpoint, cli;

const open = (metadata, rest) =>
  opened(temporal, { metadata: { endpoint, taskQueue: "orders", ...metadata }, ...rest });
const value = async (...trigger) => (await open(...trigger)).value();
const startWorkflow = (queue) => cli("workflow", "start", "--type=Order", `--task-queue=${queue}`);
async function untilReads(count, metadata) {
  const trigger = await open(metadata);
  await expect.poll(trigger.value, { timeout: 30_000, interval: 250 }).toBe(count);
}

/** Acts as a worker for up to 4 s, and never finishes the task that it takes. */
async function pollOnce(name, deployment) {
  const poll = grpcMethod(
    `${SERVICE}/PollWorkflowTaskQueue`,
    {
      namespace: [1, "string"],
      queue: [2, { name: [1, "string"], kind: [2, "int32"] }],
      deployment: [6, { name: [1, "string"], buildId: [2, "string"], versioned: [3, "int32"] }],
    },
    {},
  );
  const worker = new GrpcClient({ host: "127.0.0.1", port }, "Temporal", refusingLinkLocal());
  const request = { namespace: "default", queue: { name, kind: 1 }, deployment };
  await worker
    .call(poll, request, { signal: new AbortController().signal, deadline: Date.now() + 4_000 })
    .catch(() => {});
  await worker.close();
}

beforeAll(async () => {
  const program = programFrom("temporalio-cli=1", "temporal");
  const env = { HOME: scratchFolder("temporal") };
  port = await freePort();
  endpoint = `127.0.0.1:${port}`;
  cli = (...args) => promisify(execFile)(program, [...args, `--address=${endpoint}`], { env });
  const server = startProcess(
    program,
    ["server", "start-dev", "--headless", "--ip=127.0.0.1", `--port=${port}`],
    { env },
  );
  await server.ready(() => server.output.includes(`:${port}`));
  await Promise.all([1, 2, 3].map(() => startWorkflow("orders")));
}, 600_000);

test("counts waiting tasks, by type", async () => {
  await untilReads(3);
  expect(await value({ queueTypes: "activity, nexus" })).toBe(0);
  expect(
    (await (await open({ queueTypes: "workflow,activity" }, { series: "many" })).read()).samples,
  ).toEqual([
    { value: 3, labels: { type: "workflow" } },
    { value: 0, labels: { type: "activity" } },
  ]);
});

test("counts by build id", async () => {
  await untilReads(3, { selectUnversioned: "true" });
  await untilReads(0, { buildId: "other" });
});

test("a missing namespace or version is not 0", async () => {
  expect(await failureOf(value({ namespace: "mistyped" }))).toMatch(/NOT_FOUND; check namespace/);
  const version = { workerDeploymentName: "none", workerDeploymentBuildId: "v1" };
  expect(await failureOf(value(version))).toMatch(/NOT_FOUND.*worker of this version/);
});

test("counts one version of a Worker Deployment", async () => {
  // A version exists once one of its workers has polled.
  const polling = pollOnce("versioned", { name: "shop", buildId: "v1", versioned: 2 });
  const version = { taskQueue: "versioned", workerDeploymentName: "shop", workerDeploymentBuildId: "v1" };
  await untilReads(0, version);
  await polling;
  await until("the version is current", () =>
    cli("worker", "deployment", "set-current-version", "--deployment-name=shop", "--build-id=v1", "--yes"),
  );
  await Promise.all([startWorkflow("versioned"), startWorkflow("versioned")]);
  await untilReads(2, version);
  expect(await failureOf(value({ ...version, taskQueue: "orders" }))).toMatch(/no worker of this version/);

  // A workflow that is pinned to the version counts for it alone, and the version drains once it is replaced.
  const activity = async (metadata) => {
    const written = { includeRunningWorkflowCount: "true", activationTargetQueueSize: "9", ...metadata };
    return (await (await open({ ...version, ...written })).read()).samples[0].activity;
  };
  const ofOtherQueue = { workflowTaskQueueForCount: "orders" };
  const pin = [
    "--versioning-override-behavior=pinned",
    "--versioning-override-deployment-name=shop",
    "--versioning-override-build-id=v1",
  ];
  await cli("workflow", "start", "--type=Order", "--task-queue=versioned", "--workflow-id=pinned");
  await cli("workflow", "update-options", "--workflow-id=pinned", ...pin);
  await expect.poll(activity, { timeout: 30_000, interval: 250 }).toBe(Infinity);
  expect(await activity(ofOtherQueue)).toBeLessThan(9);
  await cli(
    "worker",
    "deployment",
    "set-current-version",
    "--deployment-name=shop",
    "--unversioned",
    "--yes",
  );
  await expect.poll(() => activity(ofOtherQueue), { timeout: 30_000, interval: 250 }).toBe(Infinity);
});

describe("a worker that has taken the only task", () => {
  const taskQueue = "busy queue_é%";
  const activity = async (metadata) =>
    (await (await open({ taskQueue, ...metadata })).read()).samples[0].activity;
  const untilActivity = (expected, metadata) =>
    expect.poll(() => activity(metadata), { timeout: 45_000, interval: 500 }).toBe(expected);

  test("stays active until its workflow ends, unless the manifest says otherwise", async () => {
    await cli(
      "workflow",
      "start",
      "--type=Order",
      `--task-queue=${taskQueue}`,
      "--workflow-id=busy",
      "--task-timeout=120s",
    );
    const [written, waits] = [{ includeRunningWorkflowCount: "true" }, { activationTargetQueueSize: "5" }];
    await untilActivity(Infinity, { ...waits, ...written });
    // It only waits so far, and is too little to wake for.
    await untilActivity(1, waits);

    await pollOnce(taskQueue);
    await untilReads(0, { taskQueue });
    expect([await activity(), await activity(written)]).toEqual([Infinity, Infinity]);
    expect(await activity({ includeRunningWorkflowCount: "false" })).toBeUndefined();
    expect(await activity({ taskQueue: "activities" })).toBe(0);
    expect(await activity({ taskQueue: "activities", workflowTaskQueueForCount: taskQueue })).toBe(Infinity);

    await cli("workflow", "terminate", "--workflow-id=busy");
    await untilActivity(0, written);
    // The task that was taken counts for a little longer.
    await untilActivity(0);
  }, 120_000);
});

test("an API key goes over TLS, and an answer without stats is not 0", async () => {
  const authority = await createAuthority("lab");
  const { cert, key } = await serverCertificate(authority, ["temporal.test"]);
  const server = new Server();
  onTestFinished(() => server.forceShutdown());
  let headers;
  const answer = ({ metadata }, reply) => reply(null, void (headers = metadata.getMap()));
  server.register(
    `${SERVICE}/DescribeTaskQueue`,
    answer,
    () => Buffer.alloc(0),
    (bytes) => bytes,
    "unary",
  );
  const pair = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
  const bound = await promisify(server.bindAsync.bind(server))(
    "127.0.0.1:0",
    ServerCredentials.createSsl(null, [pair]),
  );
  const metadata = { endpoint: `127.0.0.1:${bound}`, namespace: "shop.a1", tlsServerName: "temporal.test" };
  expect(await failureOf(value(metadata, { auth: { apiKey: "k3y", ca: authority.cert } }))).toMatch(
    /no backlog/,
  );
  expect(headers).toMatchObject({ authorization: "Bearer k3y", "temporal-namespace": "shop.a1" });
});

test("enableTLS false sends an API key in clear text, and true needs no key", async () => {
  await untilReads(3);
  expect(await value({ enableTLS: "false" }, { auth: { apiKey: "k3y" } })).toBe(3);
  expect(await failureOf(value({ enableTLS: "true" }))).toMatch(/TLS handshake did not finish; .* enableTLS/);
});
