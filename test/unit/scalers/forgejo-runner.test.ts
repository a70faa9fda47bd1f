// The stand-in answers as GetActionRunJobs in Forgejo's source does: waiting and running jobs, and null for none.
import { expect, test } from "vitest";
import { forgejoRunner } from "../../../scalers/forgejo-runner.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { cautionsFor, metricNameOf } from "../../lab/triggers.js";

const job = (id, status, ...runs_on) => ({
  id,
  repo_id: 1,
  owner_id: 1,
  name: "build",
  needs: null,
  runs_on,
  task_id: 0,
  status,
});
const JOBS = [job(1, "waiting", "docker"), job(2, "running", "docker"), job(3, "waiting", "docker", "c++")];

function forgejo({ url, headers }) {
  if (headers.authorization !== "token t") return { status: 401 };
  const labels = url.searchParams.get("labels").split(",");
  const found = JOBS.filter(({ runs_on }) => runs_on.every((label) => labels.includes(label)));
  return { body: JSON.stringify(found.length > 0 ? found : null) };
}

async function against(metadata, trigger, answer = forgejo) {
  const server = await recordingServer(answer);
  metadata = { address: `${server.url}/`, labels: "docker", name: "runner", ...metadata };
  return { server, ...(await opened(forgejoRunner, { metadata, auth: { token: "t" }, ...trigger })) };
}

test.each([
  ["docker", true, 2],
  ["docker", false, 1],
  ["docker, c++", true, 3],
  ["arm", true, 0],
])("the labels %j, with work in progress %s, count %i", async (labels, wantsWorkInProgress, count) =>
  expect(await (await against({ labels }, { wantsWorkInProgress })).value()).toBe(count),
);

test.each([
  [{}, "/user/actions"],
  [{ global: "true" }, "/admin"],
  [{ global: "true", org: "a b" }, "/orgs/a%20b/actions"],
  [{ org: "a", owner: "me", repo: "web" }, "/repos/me/web/actions"],
])("%j reads under %s", async (metadata, scope) => {
  const { server, read } = await against(metadata);
  await read();
  expect(server.requests[0].url.pathname).toBe(`/api/v1${scope}/runners/jobs`);
});

test("a wrong token, or another server's answer, is an error", async () => {
  expect(await failureOf((await against({}, { auth: { token: "old" } })).read())).toMatch(/401.*check token/);
  expect(await failureOf((await against({}, {}, () => ({ body: {} }))).read())).toMatch(/as Forgejo does/);
});

test("a 403 names the token's scope as well as its user", async () =>
  expect(await failureOf((await against({}, {}, () => ({ status: 403 }))).read())).toMatch(/scope.*owner/));

test.each([
  [{ address: "" }, {}, /address is required/],
  [{ labels: "" }, {}, /labels is required/],
  [{ token: "t" }, { auth: {} }, /token is required/],
])("%j is refused", (metadata, trigger, message) =>
  expect(against(metadata, trigger)).rejects.toThrow(message),
);

test("has KEDA's metric name, and says that owner needs repo", () => {
  expect(metricNameOf(forgejoRunner, {})).toBe("forgejo");
  expect(cautionsFor(forgejoRunner, { owner: "me" })).toMatchObject([{ code: "ignored" }]);
});

test("counts a list of over 8 MiB", async () => {
  const body = Array.from({ length: 90_000 }, (_, id) => job(id, "waiting", "docker"));
  expect(JSON.stringify(body).length).toBeGreaterThan(8 * 2 ** 20);
  expect(await (await against({}, {}, () => ({ body }))).read()).toEqual({ samples: [{ value: 90_000 }] });
});
