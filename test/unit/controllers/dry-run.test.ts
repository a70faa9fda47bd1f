import { expect, onTestFinished, test } from "vitest";
import { DryRunReport } from "../../../src/controllers/runtime/dry-run.js";
import { Store } from "../../../src/kube/store.js";
import { SCALED_JOB } from "../../../src/resources/kinds.js";
import { manualTelemetry } from "../api/fixtures.js";
import { fakeClock } from "../readings/simulation.js";

const ready = (status, message) => ({ conditions: [{ type: "Ready", status, message }] });

test("it counts what it compared, names what differs, and forgets what agrees again or is gone", async () => {
  const lines = [];
  const record = (fields, message) => lines.push({ ...fields, message });
  const clock = fakeClock();
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const report = new DryRunReport(
    { ...manualTelemetry(), clock, log: { info: record, warn: record } },
    stop.signal,
  );
  const objects = new Store();
  for (const name of ["same", "writes", "fails", "waiting"])
    objects.put({ metadata: { namespace: "shop", name }, status: ready("True") });
  const onRun = report.follow(SCALED_JOB, objects);
  const run = (name, actions = [], decided = ready("True")) =>
    onRun({ object: objects.get("shop", name), actions, decided });
  const linesAfter = (ms) => clock.advance(ms).then(() => lines.splice(0));

  await Promise.all([
    run("same"),
    run("writes", ["create a Job"]),
    run("fails", [], ready("False", "refused")),
  ]);
  expect(await linesAfter(2_000)).toMatchObject([
    { object: "ScaledJob shop/writes", would: ["create a Job"] },
    { object: "ScaledJob shop/fails", would: ["set Ready to False, where it is True: refused"] },
    { compared: 3, different: 2, pending: 1 },
  ]);

  await run("writes");
  objects.remove(objects.get("shop", "fails"));
  const agrees = [{ message: "dry run: compared 2 objects with what KEDA did, and found 0 different" }];
  expect(await linesAfter(2_000)).toMatchObject(agrees);
  expect(await linesAfter(58_000)).toEqual([]);
  expect(await linesAfter(2_000)).toMatchObject(agrees);
});
