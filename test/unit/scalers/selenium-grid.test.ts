import { expect, test } from "vitest";
import { seleniumGrid } from "../../../scalers/selenium-grid/index.js";
import { gridNode, seleniumHub } from "../../lab/job-services.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

const chrome = { browserName: "chrome", platformName: "linux" };

async function against({ answer }, metadata = {}, auth = {}, trigger = {}) {
  const server = await recordingServer(answer);
  metadata = { url: `${server.url}/graphql`, ...chrome, ...metadata };
  return { server, ...(await opened(seleniumGrid, { metadata, auth, ...trigger })) };
}

test.each([
  ["each request needs a node", [], {}, 5],
  ["a new node takes nodeMaxSessions requests", [], { nodeMaxSessions: "2" }, 3],
  ["sessions in progress are added", [gridNode(chrome, { busy: 1 })], {}, 6],
  ["free slots take requests", [gridNode(chrome, { slots: 3, busy: 1 })], {}, 4],
  ["spare slots do not count below 0", [gridNode(chrome, { slots: 9 })], {}, 0],
  ["a draining node takes none", [gridNode(chrome, { slots: 3, busy: 1, status: "DRAINING" })], {}, 6],
  [
    "another browser's node plays no part",
    [gridNode({ ...chrome, browserName: "firefox" }, { slots: 3, busy: 1 })],
    {},
    5,
  ],
  [
    "a node may use sessionBrowserName",
    [gridNode({ ...chrome, browserName: "cr" }, { busy: 1 })],
    { sessionBrowserName: "cr" },
    6,
  ],
])("of five requests: %s", async (_name, nodes, metadata, value) =>
  expect(await (await against(seleniumHub(Array(5).fill(chrome), nodes), metadata)).value()).toBe(value),
);

test.each([
  [{ browserName: "Chrome", platformName: "LINUX" }, {}, 1],
  [{ browserName: "firefox" }, {}, 0],
  [{ browserName: 7 }, {}, 0],
  [{ browserVersion: "131" }, { browserVersion: "131.0" }, 1],
  [{ browserVersion: "131" }, {}, 0],
  [{}, { browserVersion: "131.0" }, 0],
  [{ platformName: undefined }, {}, 0],
  [{ platformName: "ANY" }, { platformName: "" }, 1],
  [{ platformName: "win10" }, { platformName: "Windows 11" }, 1],
  [{ platformName: "windows" }, { platformName: "Windows 11" }, 0],
  [{ platformName: "sonoma" }, { platformName: "macOS 15.0" }, 1],
  [{ "se:downloadsEnabled": true }, {}, 1],
  [{ "se:downloadsEnabled": true }, { enableManagedDownloads: "false" }, 0],
  [{ "my:team": { id: 1 } }, { capabilities: '{"my:team":{"id":1},"goog:chromeOptions":{}}' }, 1],
  [{}, { capabilities: '{"my:team":"a"}' }, 0],
])("a request with %j under %j counts %i", async (request, metadata, value) =>
  expect(await (await against(seleniumHub([{ ...chrome, ...request }]), metadata)).value()).toBe(value),
);

test.each([
  [{}, true, 30],
  [{}, false, 7],
  [{ includeOngoingSessions: "false" }, true, 7],
  [{ includeOngoingSessions: "true" }, false, 30],
])(
  "23 busy nodes and 7 requests, with %j where work in progress is wanted (%s), are %i",
  async (metadata, wantsWorkInProgress, count) => {
    const hub = seleniumHub(Array(7).fill(chrome), Array(23).fill(gridNode(chrome, { busy: 1 })));
    expect(await (await against(hub, metadata, {}, { wantsWorkInProgress })).value()).toBe(count);
  },
);

test("two full nodes of five sessions are two replicas", async () => {
  const hub = seleniumHub([], Array(2).fill(gridNode(chrome, { slots: 5, busy: 5 })));
  expect(await (await against(hub, { nodeMaxSessions: "5" })).value()).toBe(2);
});

const data = { nodesInfo: { nodes: [] }, sessionsInfo: { sessionQueueRequests: [] } };

test.each([
  [{ data, errors: [{ message: "Exception while fetching data" }] }, /^UNAVAILABLE .*only in part/],
  [{ errors: [{ message: "Validation error" }] }, /only in part/],
  [{ data: { ...data, nodesInfo: null } }, /did not answer as/],
  [{ data: { ...data, sessionsInfo: { sessionQueueRequests: ["{"] } } }, /did not answer as/],
  [{ value: { ready: true } }, /did not answer as/],
])("%j is an error", async (body, message) =>
  expect(await failureOf((await against({ answer: () => ({ body }) })).read())).toMatch(message),
);

test.each([
  [{ username: "a", password: "b" }, "Basic YTpi"],
  [{ authType: "Bearer", accessToken: "t", username: "a", password: "b" }, "Bearer t"],
  [{}, undefined],
])("%j is sent as %s", async (auth, authorization) => {
  const { server, read } = await against(seleniumHub(), {}, auth);
  await read();
  expect(server.requests[0].headers.authorization).toBe(authorization);
});

test("is named after the browser, and refuses capabilities that are not an object", async () => {
  expect(metricNameOf(seleniumGrid, { ...chrome, browserVersion: "131" })).toBe(
    "selenium-grid-chrome-131-linux",
  );
  await expect(against(seleniumHub(), { capabilities: "[]" })).rejects.toThrow(
    /capabilities must be a JSON object/,
  );
});

test("requests that carry extensions are counted past 8 MiB, and give a lower bound past 32", async () => {
  const heavy = { ...chrome, "goog:chromeOptions": { extensions: ["ab/c".repeat(75_000)] } };
  const nodes = [gridNode(chrome, { busy: 1 })];
  const readOf = async (count) => (await against(seleniumHub(Array(count).fill(heavy), nodes))).read();
  expect(await readOf(30)).toEqual({ samples: [{ value: 31 }] });
  const { samples, lowerBound } = await readOf(130);
  expect([lowerBound, Math.floor(samples[0].value / 10)]).toEqual([true, 11]);
});
