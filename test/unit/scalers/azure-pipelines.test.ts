import { expect, onTestFinished, test, vi } from "vitest";
import { azurePipelines } from "../../../scalers/azure-pipelines.js";
import { azureDevOps, TOKEN } from "../../lab/job-services.js";
import { startEntra, trustStandIns } from "../../lab/service-bus.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";

async function against(service, metadata = {}, trigger = {}) {
  const server = await recordingServer((request) => service.answer(request));
  metadata = { organizationURL: `${server.url}/contoso/`, poolName: "linux & co", ...metadata };
  return {
    server,
    ...(await opened(azurePipelines, { metadata, auth: { personalAccessToken: TOKEN }, ...trigger })),
  };
}

test("counts the jobs that no agent has received, under the pool's ID, and looks the pool up once", async () => {
  const jobs = [
    {},
    { receiveTime: "0001-01-01T00:00:00" },
    { receiveTime: "2025-01-01T10:00:00.05Z" },
    { result: "canceled" },
  ];
  const { server, read } = await against(azureDevOps(jobs), {
    targetPipelinesQueueLength: "3",
    scaleOnInFlight: "false",
  });
  await read();
  expect((await read()).samples).toEqual([{ value: 2, metric: { name: "azure-pipelines-7", target: 3 } }]);
  expect(server.requests.map(({ method }) => method)).toEqual(["GET", "GET", "GET"]);
});

const running = { receiveTime: "2025-01-01T10:00:00.05Z" };

test.each([
  [Array(4).fill(running), {}, true, 4],
  [[running, running, {}, {}], { scaleOnInFlight: "true" }, false, 4],
  [[running, running, {}, { ...running, result: "succeeded" }], {}, false, 1],
])(
  "busy agents count unless the strategy adds to them (%#)",
  async (jobs, metadata, wantsWorkInProgress, count) =>
    expect(await (await against(azureDevOps(jobs), metadata, { wantsWorkInProgress })).value()).toBe(count),
);

test("a job that every agent can run counts for the parent", async () => {
  const jobs = [{ matchesAllAgentsInPool: true }, { matchesAllAgentsInPool: false }];
  expect(await (await against(azureDevOps(jobs), { parent: "template" })).value()).toBe(1);
});

test("a queue too long for one answer gives a lower bound", async () => {
  const [all, some] = [10_001, 1_000].map((count) => azureDevOps(Array(count).fill({})));
  const answer = (request) => (request.url.searchParams.has("$top") ? some : all).answer(request);
  expect(await (await against({ answer })).read()).toMatchObject({
    samples: [{ value: 1_000 }],
    lowerBound: true,
  });
});

const VERSION = "Agent.Version -gtVersion 2.182.1";
const demanding = [[], ["maven"], ["maven", "docker"], ["maven", "docker", "gpu"], ["Maven"]].map(
  (demands, index) => ({
    demands: [...demands, VERSION],
    matchedAgents: index === 3 ? [{ name: "template" }] : undefined,
  }),
);

test.each([
  [{}, 5],
  [{ demands: "maven,docker" }, 3],
  [{ demands: "maven, docker" }, 3],
  [{ demands: "maven,docker", caseInsensitiveDemandsProcessing: "true" }, 4],
  [{ demands: "maven,docker", requireAllDemands: "true" }, 1],
  [{ demands: "maven,docker", requireAllDemandsAndIgnoreOthers: "true" }, 2],
  [{ demands: "maven", parent: "template" }, 1],
  [{ poolName: "", poolID: "7" }, 5],
])("%j counts %i", async (metadata, count) =>
  expect(await (await against(azureDevOps(demanding), metadata)).value()).toBe(count),
);

test("follows every page, past jobsToFetch, and counts a job on two pages once", async () => {
  const service = Object.assign(azureDevOps([...Array(450).fill({}), { requestId: 1 }]), { pageSize: 200 });
  expect(await (await against(service, { jobsToFetch: "250" })).value()).toBe(450);
});

test.each([
  [{ status: 500 }, /^UNAVAILABLE .*500/],
  [{ body: { count: 2, value: [{ requestId: 9 }] } }, /only 1 of 2/],
  [{ body: {} }, /did not answer as Azure DevOps does/],
])("a second page of %j is an error", async (fault, message) => {
  const service = Object.assign(azureDevOps([{}, {}, {}]), { pageSize: 2 });
  const answer = (request) =>
    request.url.searchParams.has("continuationToken") ? fault : service.answer(request);
  expect(await failureOf((await against({ answer })).read())).toMatch(message);
});

test.each([
  [{ poolName: "other" }, {}, /0 agent pools are named "other"/],
  [{ poolName: "", poolID: "8" }, {}, /404.*the pool/],
  [{}, { auth: { personalAccessToken: "old" } }, /203.*expired/],
])("%j %j is an error", async (metadata, trigger, message) =>
  expect(await failureOf((await against(azureDevOps(), metadata, trigger)).read())).toMatch(message),
);

test("finds a pool that was made again", async () => {
  const service = azureDevOps([{}]);
  const { read } = await against(service);
  await read();
  service.pools[0].id = 8;
  expect(await failureOf(read())).toMatch(/404/);
  expect((await read()).samples[0].metric.name).toBe("azure-pipelines-8");
});

test("sends nothing more after a success with Retry-After", async () => {
  const service = azureDevOps([{}]);
  const answer = (request) => ({
    ...service.answer(request),
    headers: request.url.pathname.endsWith("jobrequests") ? { "retry-after": "120" } : {},
  });
  const { server, value, read } = await against({ answer });
  expect(await value()).toBe(1);
  await expect(read()).rejects.toMatchObject({ code: "UNAVAILABLE", retryAfterMs: expect.any(Number) });
  expect(server.requests).toHaveLength(2);
});

test("logs in with the pod's identity", async () => {
  const [entra, distrust] = await Promise.all([startEntra(), trustStandIns()]);
  onTestFinished(() => void [entra.stop(), distrust(), vi.unstubAllEnvs()]);
  for (const [name, value] of Object.entries(entra.env)) vi.stubEnv(name, value);
  const service = azureDevOps([{}]);
  service.accepts = (authorization) =>
    entra.issued.get(authorization.replace("Bearer ", ""))?.scope ===
    "499b84ac-1321-427f-aa17-267ca6975798/.default";
  const trigger = {
    auth: {},
    podIdentity: { provider: "azure-workload" },
    permissions: { podIdentity: true },
  };
  expect(await (await against(service, {}, trigger)).value()).toBe(1);
});

test.each([
  [{ poolName: "" }, {}, /poolName or poolID/],
  [{ targetPipelinesQueueLength: "0" }, {}, /at least 1/],
  [{}, { auth: {} }, /personalAccessToken, or podIdentity/],
  [{}, { auth: {}, podIdentity: { provider: "gcp" } }, /use azure-workload/],
])("%j %j is refused", (metadata, trigger, message) =>
  expect(against(azureDevOps(), metadata, trigger)).rejects.toThrow(message),
);
