import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { ApiServer } from "../../../src/api/server.js";
import { MAX_LARGE_BODIES } from "../../../src/api/webhook/route.js";
import { REVIEWS } from "../../../src/api/webhook/validator.js";
import { policyFrom } from "../../../src/catalog/policy.js";
import { Schedules } from "../../../src/catalog/schedules.js";
import { Store } from "../../../src/kube/store.js";
import { createTelemetry } from "../../../src/telemetry/telemetry.js";
import { deployment, externalMetric, hpa, scaledObject, scalingSchedule } from "../../lab/objects.js";

const PATH = `/validate/${"a".repeat(32)}`;
const policy = await policyFrom({ backendTimeout: 0 });
const inShop = (object, namespace = "shop") => ({ ...object, metadata: { ...object.metadata, namespace } });
const cron = {
  type: "cron",
  metadata: { timezone: "UTC", start: "0 8 * * *", end: "0 9 * * *", desiredReplicas: "1" },
};
const broken = scaledObject("app", [{ type: "nothing" }]);

const hpas = new Store();
const read = [];
const client = {
  find: async (path) => (read.push(path), deployment("app")),
  list: async () => [],
};
const stores = {};
const source = {
  store: ({ kind }) => (stores[kind] ??= Object.assign(new Store(), { synced: () => true })),
  workloads: {
    discovery: { kindOf: async (target) => ({ ...target, plural: `${target.kind.toLowerCase()}s` }) },
  },
};
const webhook = {
  telemetry: createTelemetry("error"),
  paths: () => [PATH],
  watchNamespaces: ["shop", "standby"],
  leftToKeda: [],
  runs: (_, namespace) => namespace !== "standby",
  surroundings: () => ({ client, source, policy, hpas, schedules: new Schedules(source) }),
};
const server = new ApiServer({ service: {}, telemetry: createTelemetry("error"), webhook });
const port = await server.listen({ host: "127.0.0.1", port: 0 });
afterAll(() => server.close(0));

const post = (body, path = PATH) =>
  fetch(`http://127.0.0.1:${port}${path}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });

async function answerTo(object, oldObject = null) {
  const response = await post(JSON.stringify({ request: { uid: "7", object, oldObject } }));
  return (await response.json()).response;
}

test.for([
  ["another path", "{}", `/validate/${"b".repeat(32)}`, 403],
  ["text that is not JSON", "{", PATH, 400],
  ["JSON that is no review", "{}", PATH, 400],
  ["a body past the limit", JSON.stringify("x".repeat(8 * 2 ** 20)), PATH, 413],
])("refuses %s", async ([, body, path, status]) => expect((await post(body, path)).status).toBe(status));

test("refuses a broken object, under the request's uid", async () =>
  expect(await answerTo(inShop(broken))).toMatchObject({ uid: "7", allowed: false, status: { code: 400 } }));

test.for([
  ["an update that leaves the spec alone", inShop(broken), inShop(broken)],
  [
    "an object that is being deleted",
    { ...broken, metadata: { name: "app", namespace: "shop", deletionTimestamp: "now" } },
  ],
  ["a namespace that is not watched", inShop(broken, "elsewhere")],
])("passes %s", async ([, object, old]) =>
  expect(await answerTo(object, old)).toEqual({ uid: "7", allowed: true, warnings: [] }),
);

test("only warns about KEDA's kinds while KEDA runs them", async () => {
  expect(await answerTo(inShop(broken, "standby"))).toMatchObject({
    allowed: true,
    warnings: [expect.stringContaining("not supported")],
  });
  expect((await answerTo(inShop(externalMetric("m", { type: "nothing" }), "standby"))).allowed).toBe(false);
});

test("does not refuse for an HPA that only a watch still shows", async () => {
  hpas.put(inShop(hpa("app", "m", "1")));
  expect(await answerTo(inShop(scaledObject("app", [cron])))).toMatchObject({ allowed: true });
});

test("does not read a Secret that is named as the workload", async () => {
  read.length = 0;
  const scaleTargetRef = { apiVersion: "v1", kind: "Secret", name: "db" };
  expect(await answerTo(inShop(scaledObject("db", [cron], { scaleTargetRef })))).toMatchObject({
    warnings: [],
  });
  expect(read).toEqual([]);
});

test("keeps a warning to one line", async () => {
  const metric = externalMetric("m", { ...cron, metadata: { ...cron.metadata, "a\nb": "1" } });
  expect((await answerTo(inShop(metric))).warnings).toEqual([
    expect.stringContaining("metadata.a b is unknown"),
  ]);
});

/** Reads of the workload in the namespace `standby` hang until `release`. */
function holdReads() {
  const held = [];
  const find = vi.spyOn(client, "find").mockImplementation(async (path) => {
    if (path.includes("/standby/")) await new Promise((resolve) => held.push(resolve));
    return deployment("app");
  });
  function release() {
    find.mockRestore();
    for (const resolve of held) resolve();
  }
  onTestFinished(release);
  return { held, release };
}

test("a namespace's flood waits and is passed with a warning, while another's object is checked", async () => {
  const { held, release } = holdReads();
  const apply = () => answerTo(inShop(broken, "standby"));
  const flood = Array.from({ length: REVIEWS.perNamespace }, apply);
  await vi.waitFor(() => expect(held).toHaveLength(REVIEWS.perNamespace), 10_000);
  const [extra, other] = await Promise.all([apply(), answerTo(inShop(broken))]);
  expect(extra).toMatchObject({ allowed: true, warnings: [expect.stringContaining("did not check")] });
  expect([other.allowed, held.length]).toEqual([false, REVIEWS.perNamespace]);
  release();
  await Promise.all(flood);
});

test("only a few large objects are read at once, and they hold up no small one", async () => {
  const { held, release } = holdReads();
  const object = { ...inShop(broken, "standby"), ballast: "x".repeat(300_000) };
  const apply = async () => (await post(JSON.stringify({ request: { uid: "7", object } }))).status;
  const first = Array.from({ length: MAX_LARGE_BODIES }, apply);
  await vi.waitFor(() => expect(held).toHaveLength(MAX_LARGE_BODIES), 10_000);
  expect([await apply(), (await answerTo(inShop(broken))).allowed]).toEqual([503, false]);
  release();
  await Promise.all(first);
  expect(await apply()).toBe(200);
});

test("warns of a floor above a maximum, whichever of the two objects is applied last", async () => {
  const window = { name: "day", until: "2999-01-01T00:00:00Z", minReplicas: 40 };
  const pair = [scaledObject("app", [cron]), scalingSchedule("hours", [window])].map((each) => inShop(each));
  for (const [stored, applied] of [pair, pair.toReversed()]) {
    source.store(stored).put(stored);
    const { allowed, warnings } = await answerTo(applied);
    source.store(stored).remove(stored);
    expect([allowed, warnings]).toEqual([true, [expect.stringMatching(/at least 40, .* maximum of 10/)]]);
  }
});

test("refuses a new annotation that is neither true nor false, and lets an old one be", async () => {
  const annotated = (text) => inShop(scaledObject("app", [cron], {}, { "autoscaling.keda.sh/paused": text }));
  const edits = [
    ["no", "false"],
    ["no", "no"],
    ["true", "no"],
  ];
  const answers = await Promise.all(edits.map((texts) => answerTo(...texts.map(annotated))));
  expect(answers.map(({ allowed }) => allowed)).toEqual([false, true, true]);
});
