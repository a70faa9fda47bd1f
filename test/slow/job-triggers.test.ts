// The triggers that start CI agents, in ScaledJobs on the real control plane. Their services are stand-ins.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { startCluster } from "../lab/cluster.js";
import { azureDevOps, gitHub, gridNode, seleniumHub, TOKEN } from "../lab/job-services.js";
import { watchJobs } from "../lab/jobs.js";
import { openNamespace } from "../lab/namespace.js";
import { credentials, deployment, scaledJob, scaledObject } from "../lab/objects.js";
import { until } from "../lab/wait.js";

let cluster;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.startPlimsoll();
});

/** `recordingServer` cannot tell concurrent tests apart, so this takes the test's own hook. */
async function serve(onTestFinished, answer) {
  const server = createServer(async (incoming, response) => {
    const { method, headers } = incoming;
    const url = new URL(incoming.url, `http://${headers.host}`);
    const {
      status = 200,
      headers: sent,
      body = "",
    } = answer({ method, headers, url, body: await text(incoming) });
    response.writeHead(status, sent).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

async function openWithLogin(prefix) {
  const space = await openNamespace(cluster, prefix);
  await space.apply(credentials("login", { personalAccessToken: TOKEN }));
  return space;
}

const authenticationRef = { name: "login" };
const chrome = { browserName: "chrome" };
const hosted = { labels: ["ubuntu-latest"] };
const pipelines = (url) => ({ organizationURL: `${url}/contoso`, poolName: "linux & co" });

// Each service has work for three Jobs. A fault hits only the last part of it, so that counting the rest would
// start some. `partial` is what is left of that part.
const services = [
  {
    type: "azure-pipelines",
    metadata: pipelines,
    strategy: "accurate",
    service: Object.assign(azureDevOps([{}, { receiveTime: "2025-01-01T10:00:00Z" }, {}, {}]), {
      pageSize: 3,
    }),
    isLastPart: (url) => url.searchParams.has("continuationToken"),
    partial: [{ count: 1, value: [] }, /only 0 of 1/],
    limited: { status: 429, headers: { "retry-after": "2" } },
  },
  {
    type: "github-runner",
    metadata: (url) => ({ githubApiURL: url, owner: "acme", runnerScope: "org" }),
    service: gitHub({ web: [{ id: 1, status: "queued", jobs: [{}, ...Array(99).fill(hosted), {}, {}] }] }),
    isLastPart: (url) => url.searchParams.has("page"),
    partial: [{ total_count: 102 }, /did not answer as GitHub does/],
    limited: { status: 403, headers: { "retry-after": "2" } },
  },
  {
    type: "selenium-grid",
    metadata: (url) => ({ url: `${url}/graphql`, ...chrome }),
    service: seleniumHub(Array(5).fill(chrome), [gridNode(chrome, { slots: 2 })]),
    isLastPart: () => true,
    partial: [
      {
        data: {
          nodesInfo: { nodes: [] },
          sessionsInfo: { sessionQueueRequests: Array(5).fill(JSON.stringify(chrome)) },
        },
        errors: [{ message: "Exception while fetching data (/nodesInfo/nodes)" }],
      },
      /only in part/,
    ],
    limited: { status: 429, headers: { "retry-after": "2" } },
  },
];

// A ScaledJob for each fault, because status shows a change from one error to another only after a minute.
const cases = services.flatMap(({ partial: [body, message], limited, ...rest }) => [
  { ...rest, during: "a partial answer", answer: { body }, message },
  { ...rest, during: "a rate limit", answer: limited, message: /rate limit/ },
]);

describe.concurrent("triggers that start Jobs", () => {
  test.for(cases)(
    "$type starts none on $during, and then as many as the whole answer asks for",
    async ({ type, metadata, strategy, service, isLastPart, answer, message }, { onTestFinished }) => {
      let fault = answer;
      let faultyAnswers = 0;
      let wholeAnswers = 0;
      const url = await serve(onTestFinished, (request) => {
        if (!isLastPart(request.url)) return service.answer(request);
        if (fault) faultyAnswers++;
        else wholeAnswers++;
        return fault ?? service.answer(request);
      });
      const space = await openWithLogin(type);
      const record = await watchJobs(cluster, space);
      const triggers = [{ type, metadata: metadata(url), authenticationRef }];
      await space.apply(scaledJob("agents", triggers, { scalingStrategy: { strategy } }));

      await space.untilCondition("ScaledJob", "agents", "Ready", { status: "False", message });
      await until("it has failed again", () => faultyAnswers >= 2);
      expect(await space.list("Job")).toEqual([]);

      fault = undefined;
      await record.untilRunning(3);
      await until("it has been read again", () => wholeAnswers >= 2);
      expect([(await space.list("Job")).length, record.everSeen.size, record.deleted]).toEqual([3, 3, []]);
    },
  );

  test("a list that GitHub cuts short starts Jobs for what it has", async ({ onTestFinished }) => {
    const run = { id: 1, status: "queued", jobs: [{}, {}] };
    const service = gitHub({ web: [run] });
    const url = await serve(onTestFinished, (request) =>
      request.url.searchParams.get("status") === "queued"
        ? { body: { total_count: 2, workflow_runs: [run] } }
        : service.answer(request),
    );
    const space = await openWithLogin("short");
    const record = await watchJobs(cluster, space);
    const metadata = { githubApiURL: url, owner: "acme", runnerScope: "org" };
    await space.apply(scaledJob("agents", [{ type: "github-runner", metadata, authenticationRef }]));
    await record.untilRunning(2);
    expect(record.everSeen.size).toBe(2);
  });

  test("a ScaledObject with poolName gets KEDA's metric name, which has the pool's ID", async ({
    onTestFinished,
  }) => {
    const url = await serve(
      onTestFinished,
      azureDevOps([{}, { receiveTime: "2025-01-01T10:00:00Z" }]).answer,
    );
    const space = await openWithLogin("pool");
    const triggers = [{ type: "azure-pipelines", metadata: pipelines(url), authenticationRef }];
    await space.apply(deployment("agents"), scaledObject("agents", triggers));
    await space.untilReplicas("agents", 2);
    const { spec } = await space.get("HorizontalPodAutoscaler", "keda-hpa-agents");
    expect(spec.metrics.map(({ external }) => external.metric.name)).toEqual(["s0-azure-pipelines-7"]);
  });
});
