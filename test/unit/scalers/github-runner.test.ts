import { generateKeyPairSync } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { githubRunner } from "../../../scalers/github-runner/index.js";
import { gitHub, TOKEN } from "../../lab/job-services.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

const run = (id, jobs = [{}], status = "queued") => ({ id, status, jobs });
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));

async function against(service, metadata = {}, auth = { personalAccessToken: TOKEN }, trigger = {}) {
  const server = await recordingServer((request) => service.answer(request));
  metadata = { githubApiURL: `${server.url}/api/v3`, owner: "acme", runnerScope: "org", ...metadata };
  return { server, ...(await opened(githubRunner, { metadata, auth, ...trigger })) };
}

const labelled = {
  web: [
    run(1, [{}, { status: "in_progress" }, { status: "completed" }, { status: "waiting" }], "in_progress"),
    run(2, [
      { labels: ["Self-Hosted", "GPU"] },
      { labels: ["gpu"] },
      { labels: ["ubuntu-latest"] },
      { labels: [] },
    ]),
    run(3, [{}], "completed"),
  ],
  api: [run(4)],
  archived: [run(5)],
  "no-actions": null,
};

test.each([
  [{}, 4],
  [{ repos: "api, api" }, 1],
  [{ labels: "gpu" }, 6],
  [{ labels: "gpu", noDefaultLabels: "true" }, 2],
  [{ labels: "gpu", matchUnlabeledJobsWithUnlabeledRunners: "true" }, 5],
  [{ matchUnlabeledJobsWithUnlabeledRunners: "true" }, 4],
])("%j counts %i", async (metadata, count) =>
  expect(await (await against(gitHub(labelled), metadata)).value()).toBe(count),
);

test.each([
  ["org", "orgs"],
  ["ent", "orgs"],
  ["repo", "users"],
])("runnerScope %s lists under /%s", async (runnerScope, list) => {
  const { server, value } = await against(gitHub({}), { runnerScope });
  expect(await value()).toBe(0);
  expect(server.requests[0].url.pathname).toBe(`/api/v3/${list}/acme/repos`);
});

test("is named after the owner, and is active below the target too", async () => {
  expect(metricNameOf(githubRunner, { owner: "acme" })).toBe("github-runner-acme");
  const { read } = await against(gitHub(labelled), { targetWorkflowQueueLength: "5" });
  expect((await read()).samples).toEqual([{ value: 4 }]);
});

test("reads every page of repositories, runs and jobs, and pays only for what changed", async () => {
  const repos = Object.fromEntries(many(100, (n) => [`r${n}`, []]));
  repos.r1 = [...many(101, run), run(200, Array(130).fill({}))];
  const service = gitHub(repos);
  const { value } = await against(service);
  expect(await value()).toBe(231);
  service.charged = 0;
  expect([await value(), service.charged]).toEqual([231, 0]);
  repos.last = [run(300)];
  expect([await value(), service.charged]).toEqual([232, 6]);
});

test("enableEtags false asks in full", async () => {
  const service = gitHub({ web: [] });
  const { read } = await against(service, { enableEtags: "false" });
  await read();
  await read();
  expect(service.charged).toBe(10);
});

/** `change` runs just before the first request whose URL matches. */
function changing(service, pattern, change) {
  let done = false;
  return {
    answer(request) {
      if (!done && (done = pattern.test(request.url.href))) change();
      return service.answer(request);
    },
  };
}

test("a run that starts in mid-read counts once", async () => {
  const web = [run(1)];
  const service = changing(gitHub({ web }), /in_progress/, () => (web[0].status = "in_progress"));
  expect(await (await against(service)).value()).toBe(1);
});

test.each(["waiting", "pending"])("a queued job counts while its run is %s", async (status) => {
  const { value } = await against(gitHub({ gate: [run(1, [{ status }, {}], status)] }), { repos: "gate" });
  expect(await value()).toBe(1);
});

test("running jobs are left out for a strategy that adds to them", async () => {
  const { value } = await against(gitHub(labelled), {}, undefined, { wantsWorkInProgress: false });
  expect(await value()).toBe(3);
});

test("a user's private repositories are read too", async () =>
  expect(
    await (await against(gitHub({ web: [run(1)], private: [run(2)] }), { runnerScope: "repo" })).value(),
  ).toBe(2));

test.each([0, 120])("150 runs are counted when run %i starts between two pages", async (index) => {
  const web = many(150, run);
  const service = changing(gitHub({ web }), /runs.*&page=2/, () => (web[index].status = "in_progress"));
  expect((await (await against(service)).read()).samples).toEqual([{ value: 150 }]);
});

test("a run that is deleted in mid-read is left out, and no other", async () => {
  const web = many(150, run);
  const service = changing(gitHub({ web }), /runs.*&page=2/, () => web.shift());
  expect(await (await against(service)).read()).toEqual({ samples: [{ value: 149 }] });
});

test("a list that is shorter than its total gives a lower bound", async () => {
  const service = gitHub({ web: many(2, run) });
  const answer = (request) =>
    request.url.searchParams.get("status") === "queued"
      ? { body: { total_count: 3, workflow_runs: many(2, run) } }
      : service.answer(request);
  expect(await (await against({ answer })).read()).toEqual({ samples: [{ value: 2 }], lowerBound: true });
});

test(
  "more runs than GitHub will list give a lower bound",
  async () =>
    expect(await (await against(gitHub({ web: many(1001, run) }))).read({ timeoutMs: 50_000 })).toEqual({
      samples: [{ value: 1000 }],
      lowerBound: true,
    }),
  60_000,
);

test("300 repositories that take several reads are counted by going on where the last read stopped", async () => {
  const service = gitHub({
    ...Object.fromEntries(many(300, (n) => [`r${n}`, []])),
    r1: [run(1)],
    r300: [run(2)],
  });
  // Each read gets 500 answers, and then time runs out.
  let [left, held] = [0, 0];
  const answer = (request) => {
    if (left-- > 0) return service.answer(request);
    if (++held === 4) vi.advanceTimersByTime(25_000);
    return new Promise(() => {});
  };
  const open = await against({ answer });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  let now = 1e12;
  const read = (laterMs) => {
    [left, held, now] = [500, 0, now + laterMs];
    return open.read({ timeoutMs: 30_000, now: () => now });
  };
  const atLeast = (value) => ({ samples: [{ value }], lowerBound: true });
  expect([await read(0), await read(30_000)]).toEqual([atLeast(1), atLeast(1)]);
  expect([await read(30_000), await read(30_000)]).toEqual(Array(2).fill({ samples: [{ value: 2 }] }));
  expect(await read(600_000)).toEqual(atLeast(2));
}, 60_000);

test("a secondary rate limit pauses every trigger with those credentials, for longer each time", async () => {
  const limited = {
    status: 403,
    headers: { "x-ratelimit-remaining": "4000" },
    body: { message: "You have exceeded a secondary rate limit." },
  };
  const { server, read } = await against({ answer: () => limited });
  const metadata = { githubApiURL: server.url, owner: "other", runnerScope: "org" };
  const trigger = (personalAccessToken) =>
    opened(githubRunner, { namespace: "b", metadata, auth: { personalAccessToken } });
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());

  await expect(read()).rejects.toMatchObject({ code: "UNAVAILABLE", retryAfterMs: 60_000 });
  vi.advanceTimersByTime(59_000);
  expect(await failureOf((await trigger(TOKEN)).read())).toMatch(/secondary rate limit/);
  expect(server.requests).toHaveLength(1);
  await failureOf((await trigger("another")).read());
  expect(server.requests).toHaveLength(2);
  vi.advanceTimersByTime(1_000);
  await expect(read()).rejects.toMatchObject({ retryAfterMs: 120_000 });
});

test("a repository in repos that is not found is an error", async () =>
  expect(await failureOf((await against(gitHub(labelled), { repos: "web,wbe" })).read())).toMatch(
    /404.*acme\/wbe/,
  ));

test("a listed repository that may not be read is an error", async () => {
  const service = gitHub(labelled);
  const answer = (request) =>
    request.url.pathname.includes("/acme/api/") ? { status: 403 } : service.answer(request);
  expect(await failureOf((await against({ answer })).read())).toMatch(/403.*acme\/api/);
});

test.each([
  [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": Math.floor(Date.now() / 1000) + 1800 }],
  [429, { "retry-after": "600" }],
])(
  "a rate limit with %i is an error and not the last count, and stops all calls",
  async (status, headers) => {
    const service = gitHub({ web: [run(1)] });
    const { server, read } = await against(service);
    await read();
    const { answer } = service;
    service.answer = (request) =>
      request.url.pathname.endsWith("/jobs") ? { status, headers } : answer(request);
    await expect(read()).rejects.toMatchObject({ code: "UNAVAILABLE", retryAfterMs: expect.any(Number) });
    const calls = server.requests.length;
    expect(await failureOf(read())).toMatch(/rate limit/);
    expect(server.requests).toHaveLength(calls);
  },
);

test("logs in as an App once, and again when its token is revoked", async () => {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const appKey = privateKey.export({ type: "pkcs1", format: "pem" });
  const service = gitHub({ web: [run(1)] }, publicKey);
  const app = { applicationID: "12", installationID: "34" };
  const { server, value } = await against(service, app, { appKey });
  expect([await value(), await value()]).toEqual([1, 1]);
  expect(server.requests.filter(({ method }) => method === "POST")).toHaveLength(1);
  service.tokens.clear();
  expect([await value(), await value()]).toEqual([1, 1]);
  expect(server.requests.filter(({ method }) => method === "POST")).toHaveLength(2);
  expect(await (await against(service, { ...app, runnerScope: "repo" }, { appKey })).value()).toBe(1);

  const other = await against(service, { ...app, applicationID: "13" }, { appKey });
  expect(await failureOf(other.read())).toMatch(/401.*check applicationID/);
  expect(await failureOf((await against(service, app, { appKey: "x" })).read())).toMatch(/not a PEM/);
});

test.each([
  [{}, {}, /personalAccessToken, or appKey/],
  [{ applicationID: "12" }, { personalAccessToken: TOKEN }, /needs applicationID, installationID and/],
])("%j %j is refused", (metadata, auth, message) =>
  expect(against(gitHub({}), metadata, auth)).rejects.toThrow(message),
);
