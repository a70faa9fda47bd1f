import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { EventRecorder } from "../../../src/controllers/runtime/events.js";
import { ApiError } from "../../../src/kube/errors.js";
import { SCALED_JOB } from "../../../src/resources/kinds.js";
import { manualTelemetry } from "../api/fixtures.js";

const FAILED = { type: "Warning", reason: "KEDAScalerFailed", message: "refused" };

/** `stored` is what the API server holds, by name. */
function recording() {
  const telemetry = manualTelemetry();
  const [stored, methods] = [new Map(), []];
  async function write(_gate, { method, path, body }) {
    methods.push(method);
    if (method === "POST") return void stored.set(body.metadata.name, body);
    const event = stored.get(path.split("/").at(-1));
    if (!event) throw new ApiError(404, "NotFound", "not found");
    Object.assign(event, body);
  }
  const recorder = new EventRecorder({ write, client: telemetry.clock }, telemetry);
  async function recordAfter(ms, event = FAILED, uid = "1") {
    telemetry.clock.advance(ms);
    recorder.record({}, SCALED_JOB, { metadata: { namespace: "shop", name: "app", uid } }, event);
    await settle();
    return [...stored.values()].map(({ count }) => count);
  }
  return { recordAfter, stored, methods };
}

test("a repeat raises the count at most once a minute, and none is left uncounted", async () => {
  const { recordAfter, stored, methods } = recording();
  const counts = [];
  for (const ms of [0, 1, 59_998, 1, 59_999, 1]) counts.push(...(await recordAfter(ms)));
  expect(counts).toEqual([1, 1, 1, 4, 4, 6]);
  expect(methods).toEqual(["POST", "PATCH", "PATCH"]);
  const [{ firstTimestamp, lastTimestamp }] = stored.values();
  expect(Date.parse(lastTimestamp) - Date.parse(firstTimestamp)).toBe(120_000);
});

test("another message, or another object of the same name, gets an Event at once", async () => {
  const { recordAfter } = recording();
  await recordAfter(0);
  expect(await recordAfter(0, { ...FAILED, message: "timed out" })).toEqual([1, 1]);
  expect(await recordAfter(0, FAILED, "2")).toEqual([1, 1, 1]);
});

test("an expired Event is created again, and counts on", async () => {
  const { recordAfter, stored, methods } = recording();
  await recordAfter(0);
  stored.clear();
  expect(await recordAfter(3_600_000)).toEqual([2]);
  expect(await recordAfter(60_000)).toEqual([3]);
  expect(methods).toEqual(["POST", "PATCH", "POST", "PATCH"]);
  expect([...stored.values()]).toMatchObject([
    { ...FAILED, involvedObject: { kind: "ScaledJob", uid: "1" } },
  ]);
});
