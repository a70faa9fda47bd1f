import { join } from "node:path";
import { XMLValidator } from "fast-xml-parser";
import { expect, onTestFinished, test, vi } from "vitest";
import { replayCommand, showProgress } from "../../../src/cli/replay.js";
import { replaySvg } from "../../../src/cli/replay-svg.js";
import { replayLines } from "../../../src/cli/replay-text.js";
import { replayFiles } from "../../../src/diagnosis/replay/index.js";
import { folderWith } from "../../lab/command.js";
import { prometheusTrigger, scaledJob, scaledObject, scalingSchedule } from "../../lab/objects.js";
import { recordingServer } from "../../lab/trigger-reads.js";

const [MINUTE, HOUR] = [60_000, 3_600_000];
const from = Date.parse("2026-01-05T00:00:00Z");
const cron = {
  type: "cron",
  metadata: { timezone: "Europe/Oslo", start: "0 9 * * *", end: "0 17 * * *", desiredReplicas: "4" },
};
const app = (triggers, spec, annotations) =>
  scaledObject("app", triggers, { pollingInterval: 30, cooldownPeriod: 300, ...spec }, annotations);

function replay(objects, options, progress) {
  const filename = [join(folderWith({ "app.yaml": objects }), "app.yaml")];
  const since = options?.since ?? HOUR;
  return replayFiles(
    "app",
    { filename, since, until: from + since, step: 15_000, ...options },
    expect.unreachable,
    progress,
  );
}

/** A trigger with a target of 10, whose value is a function of the minute. */
async function recorded(valueAt, more) {
  const server = await recordingServer(({ url }) => {
    const [start, end, step] = ["start", "end", "step"].map((name) => Number(url.searchParams.get(name)));
    const values = [];
    for (let at = start; at <= end; at += step)
      values.push([at, String(valueAt((at * 1000 - from) / MINUTE) ?? NaN)]);
    return { body: { data: { resultType: "matrix", result: [{ values }] } } };
  });
  return { ...prometheusTrigger(server, "jobs", "10"), ...more };
}

const storyOf = ({ changes }) => changes.map(({ at, to, by }) => `${(at - from) / MINUTE}: ${to} ${by}`);
const burst = (minute) => (minute >= 10 && minute < 20 ? 200 : 0);

test("wakes, doubles up to the maximum, and sleeps after the cooldown", async () => {
  const { runs } = await replay([app([await recorded(burst)], { cooldownPeriod: 600 })]);
  expect(storyOf(runs[0])).toEqual([
    "10: 1 TriggerActive",
    "10: 4 HPA",
    "10.25: 8 HPA",
    "10.5: 10 HPA",
    "24.75: 1 HPA",
    "30: 0 CooldownEnded",
  ]);
  expect(runs[0]).toMatchObject({ peak: 10, secondsAtMaximum: 14.25 * 60 });
  expect(runs[0].podHours).toBeCloseTo((1 + 2 + 142.5 + 5.25) / 60);
});

test("a long replay shows how far each run has come, and a short one says nothing", async () => {
  const printed = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => printed.mockRestore());
  const objects = [app([await recorded(burst)])];
  await replay(
    objects,
    {},
    showProgress(() => 0),
  );
  expect(printed).not.toHaveBeenCalled();

  let now = 0;
  await replay(
    objects,
    { set: ["maxReplicaCount=3"] },
    showProgress(() => (now += 20)),
  );
  const lines = printed.mock.calls.flat();
  expect(lines.map((line) => line.replace(/\d+%$/, ""))).toEqual(
    [1, 1, 2, 2].map((run) => `run ${run} of 2: `),
  );
});

test("a poll that is faster than the step still ends its cooldown", async () => {
  const { runs } = await replay([app([await recorded(burst)], { pollingInterval: 1 })], { step: MINUTE });
  expect(storyOf(runs[0]).at(-1)).toBe("25: 0 CooldownEnded");
});

test("a cron trigger follows the clock, and a schedule bounds it at its edges", async () => {
  const lunch = { name: "lunch", timezone: "UTC", start: "7 12 * * *", end: "0 13 * * *", maxReplicas: 2 };
  const { runs } = await replay([app([cron]), scalingSchedule("hours", [lunch])], { since: 24 * HOUR });
  expect(storyOf(runs[0])).toEqual(
    expect.arrayContaining([
      "480: 4 CronFloor",
      "727: 2 ScheduleCeiling",
      "780: 4 CronFloor",
      "965: 0 CooldownEnded",
    ]),
  );
});

test("a gap holds the count, with no fallback, and is not counted", async () => {
  const trigger = await recorded((minute) => (minute < 15 || minute >= 45 ? 30 : undefined));
  const { runs, gaps } = await replay([app([trigger], { fallback: { failureThreshold: 1, replicas: 9 } })]);
  expect(gaps).toEqual([{ start: 60, end: 180 }]);
  expect(runs).toMatchObject([{ podHours: 1.5, peak: 3, changes: [] }]);
  expect(runs[0].replicas.slice(59, 61)).toEqual([3, null]);
});

test("a formula's result drives the HPA", async () => {
  const triggers = [
    await recorded(() => 20, { name: "a" }),
    await recorded((minute) => (minute < 30 ? 0 : 10), { name: "b" }),
  ];
  const advanced = { scalingModifiers: { formula: "a + 2 * b", target: "5" } };
  const { runs } = await replay([app(triggers, { advanced })]);
  expect(storyOf(runs[0])).toEqual(["30: 8 HPA"]);
});

test("a Value target multiplies the count, and the notes say so", async () => {
  const trigger = await recorded(() => 15, { metricType: "Value" });
  const { runs, notes } = await replay([app([trigger])], { replicas: 2 });
  expect(runs[0].changes.map(({ to }) => to)).toEqual([3, 5, 8, 10]);
  expect(notes.join()).toMatch(/Value target/);
});

test.each([
  ["spec.maxReplicaCount=3", { peak: 3, maximum: 3 }],
  ["maxReplicaCount=null", { peak: 20, maximum: 100 }],
  ["triggers.0.metadata.threshold=100", { peak: 2 }],
  [
    "advanced.horizontalPodAutoscalerConfig.behavior.scaleUp.policies=[{type: Pods, value: 1, periodSeconds: 1800}]",
    { peak: 2 },
  ],
  [String.raw`metadata.annotations.autoscaling\.keda\.sh/paused-replicas=2`, { peak: 2, podHours: 2 }],
  ["metadata.annotations.autoscaling.keda.sh/paused-replicas=2", { peak: 2, podHours: 2 }],
])("--set %s changes only the second run", async (change, second) => {
  const { runs } = await replay([app([await recorded(burst)])], { set: [change] });
  expect(runs).toMatchObject([{ peak: 10 }, second]);
});

test.each([
  [{ set: ["maxReplicas=3"] }, /not a field/],
  [{ set: ["triggers[0].metadata.desiredReplica=3"] }, /unknown.*desiredReplicas/],
  [{ set: ["maxReplicas=null"] }, /no such field to remove/],
  [{ set: ["metadata.annotations.plimsoll.dev/targetwait=30s"] }, /did you mean "plimsoll.dev\/target-wait"/],
  [
    { set: ["advanced.horizontalPodAutoscalerConfig.behavior.scaleDown.stabilizationWindowSeconds=7200"] },
    /from 0 to 3600/,
  ],
  [{ set: ["triggers[2].name=a"] }, /no item 2/],
  [{ set: ["maxReplicaCount=many"] }, /maxReplicaCount/],
  [
    { set: ["maxReplicaCount=3", "spec.maxReplicaCount=4"] },
    /=3 and --set spec.maxReplicaCount=4 set the same field/,
  ],
  [{ set: ["triggers[0].name=a", "triggers.0.name=b"] }, /same field/],
  [{ set: ["fallback.replicas=1", "fallback=null"] }, /same field/],
  [{ set: ["threshold"] }, /must be FIELD=VALUE/],
  [{ since: 90 * 24 * HOUR }, /--step 32s or more/],
  [{ step: 0 }, /whole number of seconds/],
])("refuses %j", (options, message) => expect(replay([app([cron])], options)).rejects.toThrow(message));

test.each([
  [app([{ type: "redis", metadata: { address: "a:1", listName: "q" } }]), /give --prometheus URL/],
  [
    app([{ type: "cpu", metricType: "Utilization", metadata: { value: "50" } }], { minReplicaCount: 1 }),
    /cannot be replayed/,
  ],
  [scaledJob("app", [cron]), /only a ScaledObject/],
])("says what it cannot replay, case %#", (object, message) =>
  expect(replay([object])).rejects.toThrow(message),
);

test("--since takes days and weeks, and needs a unit", () => {
  const { parseArg } = replayCommand().options.find(({ long }) => long === "--since");
  expect(["7d", "1w", "1d12h", "90m"].map((text) => parseArg(text) / HOUR)).toEqual([168, 168, 36, 1.5]);
  expect(() => parseArg("7")).toThrow(/with its unit/);
});

test("-o json gives each change with its time and cause", async () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const folder = folderWith({ "app.yaml": [app([cron])] });
  const flags = ["--since", "10m", "--until", "2026-01-05T08:05:00Z", "-o", "json"];
  await replayCommand().parseAsync(["app", "-f", folder, ...flags], { from: "user" });
  const { runs, ...rest } = JSON.parse(log.mock.lastCall[0]);
  expect(rest).toMatchObject({ from: "2026-01-05T07:55:00Z", until: "2026-01-05T08:05:00Z", gaps: [] });
  expect(runs[0]).toMatchObject({ podHours: 0.333, peak: 4 });
  expect(runs[0].changes[0]).toEqual({ at: "2026-01-05T08:00:00Z", from: 0, to: 4, by: "CronFloor" });
});

test("both charts show a gap, and the SVG keeps a query as text", async () => {
  const trigger = await recorded((minute) => (minute >= 20 && minute < 40 ? undefined : 30));
  const result = await replay([app([trigger])], { set: ["triggers[0].metadata.query=a<b & c"] });
  const lines = replayLines(result, 68);
  expect(lines).toContain(`     3 ┤${"█".repeat(20)}${"░".repeat(20)}${"█".repeat(20)}`);
  expect(lines.join("\n")).toMatch(/^2\.0 +3 +0s +0 +as written/m);

  const svg = replaySvg(result).join("\n");
  expect(XMLValidator.validate(svg)).toBe(true);
  expect(svg).toMatch(/class="run0" d="M64 [\d.]+h264M592 [\d.]+h264"/);
  expect(svg).toContain("do not respond");
});
