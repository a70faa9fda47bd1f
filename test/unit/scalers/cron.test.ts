import { Cron } from "croner";
import fc from "fast-check";
import { expect, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { parseExpression } from "../../../scalers/cron/expression.js";
import { lastFiring, nextFiring } from "../../../scalers/cron/firing.js";
import { cron } from "../../../scalers/cron/index.js";
import { cautionsFor, metricNameOf, open } from "../../lab/triggers.js";

const metadata = { timezone: "Etc/UTC", start: "0 6 * * *", end: "0 20 * * *", desiredReplicas: "4" };

async function windowOf(timezone, start, end) {
  const { value } = await open(cron, { metadata: { ...metadata, timezone, start, end } });
  return (time) => value({ now: () => new Date(time).getTime() });
}

// Each row: zone, start, end, instants inside the window, instants outside it.
test.each([
  [
    "includes its start and excludes its end",
    "UTC",
    "0 6 * * *",
    "0 20 * * *",
    ["2026-05-04T06:00Z", "2026-05-04T19:59:59.999Z"],
    ["2026-05-04T05:59:59.999Z", "2026-05-04T20:00Z"],
  ],
  [
    "spans midnight",
    "Asia/Kathmandu",
    "0 22 * * *",
    "0 2 * * *",
    ["2026-05-04T22:00+05:45", "2026-05-05T01:59+05:45"],
    ["2026-05-04T21:59+05:45", "2026-05-05T02:00+05:45"],
  ],
  [
    "keeps to weekdays",
    "America/St_Johns",
    "0 9 * * MON-fri",
    "0 17 ? * 1-5",
    ["2026-05-08T09:00-02:30"],
    ["2026-05-08T08:59-02:30", "2026-05-09T12:00-02:30"],
  ],
  [
    "matches either day field",
    "UTC",
    "0 0 13 * fri",
    "0 1 13 * fri",
    ["2026-05-13T00:30Z", "2026-05-08T00:30Z"],
    ["2026-05-12T00:30Z"],
  ],
  [
    "waits years for a leap day",
    "UTC",
    "0 0 29 feb *",
    "0 18 29 feb *",
    ["2028-02-29T12:00Z"],
    ["2028-03-01T00:00Z", "2027-02-28T12:00Z", "2097-01-01T00:00Z"],
  ],
  [
    "skips months without a 31st",
    "UTC",
    "0 0 31 * *",
    "0 18 31 * *",
    ["2026-03-31T12:00Z"],
    ["2026-03-02T12:00Z", "2026-02-28T12:00Z", "2026-04-30T12:00Z"],
  ],
  [
    "opens when the clock jumps over its start",
    "Europe/Berlin",
    "30 2 * * *",
    "0 6 * * *",
    ["2026-03-29T03:00+02:00", "2026-03-29T05:59+02:00"],
    ["2026-03-29T01:59+01:00", "2026-03-29T06:00+02:00"],
  ],
  [
    "closes when the clock jumps over its end",
    "America/New_York",
    "0 22 * * *",
    "30 2 * * *",
    ["2026-03-07T22:00-05:00", "2026-03-08T01:59-05:00"],
    ["2026-03-08T03:00-04:00"],
  ],
  [
    "opens on a day with no midnight",
    "America/Santiago",
    "0 0 * * *",
    "0 8 * * *",
    ["2024-09-08T01:00-03:00"],
    ["2024-09-07T23:59-04:00"],
  ],
  [
    "stays open when its start repeats",
    "Europe/Berlin",
    "30 2 * * *",
    "0 6 * * *",
    ["2026-10-25T02:30+02:00", "2026-10-25T02:00+01:00", "2026-10-25T02:29+01:00", "2026-10-25T05:59+01:00"],
    ["2026-10-25T02:29+02:00", "2026-10-25T06:00+01:00"],
  ],
  [
    "stays closed when its end repeats",
    "America/New_York",
    "0 22 * * *",
    "30 1 * * *",
    ["2026-11-01T01:29-04:00"],
    ["2026-11-01T01:30-04:00", "2026-11-01T01:10-05:00"],
  ],
  [
    "stays open through a repeated half hour",
    "Australia/Lord_Howe",
    "45 1 * * *",
    "0 6 * * *",
    ["2026-04-05T01:45+11:00", "2026-04-05T01:35+10:30"],
    ["2026-04-05T01:40+11:00"],
  ],
  [
    "repeats with the hour if it is hourly",
    "Europe/Berlin",
    "0 * * * *",
    "15 * * * *",
    ["2026-10-25T02:05+02:00", "2026-10-25T02:05+01:00"],
    ["2026-10-25T02:20+02:00", "2026-10-25T02:20+01:00"],
  ],
])("a window %s", async (_name, zone, start, end, inside, outside) => {
  const valueAt = await windowOf(zone, start, end);
  for (const time of inside) expect(await valueAt(time), time).toBe(4);
  for (const time of outside) expect(await valueAt(time), time).toBe(0);
});

test("a daily window agrees with the local clock, away from the hours that change", async () => {
  const zones = fc.constantFrom("Europe/Berlin", "America/New_York", "Asia/Kolkata", "Pacific/Chatham");
  const hours = fc.uniqueArray(fc.integer({ min: 4, max: 23 }), { minLength: 2, maxLength: 2 });
  const times = fc
    .integer({ min: 0, max: 10 * 365 * 1440 })
    .map((minute) => Date.UTC(2024, 0) + minute * 60_000);
  const agrees = fc.asyncProperty(zones, hours, times, async (timeZone, [from, to], time) => {
    const hour = Number(new Date(time).toLocaleString("en", { timeZone, hour: "numeric", hourCycle: "h23" }));
    const inside = from < to ? hour >= from && hour < to : hour >= from || hour < to;
    expect(await (await windowOf(timeZone, `0 ${from} * * *`, `0 ${to} * * *`))(time)).toBe(inside ? 4 : 0);
  });
  await fc.assert(agrees, { seed: 7, numRuns: 200 });
});

test.each([
  ["*/20 ? * * *", "0,20,40 * * * *"],
  ["50/5  1-3,2 */10 JAN,dec sun", "50,55 1,2,3 1,11,21,31 1,12 0"],
  ["0 0 */1 * 1-5/2", "0 0 * * 1,3,5"],
  ["0 0 30 2 mon", "0 0 30 2 1"],
])("%s means %s", (written, expanded) => expect(parseExpression(written)).toBe(expanded));

test("any text is refused or expands to an expression that expands to itself", () => {
  const field = fc.oneof(
    fc.stringMatching(/^(\*|[0-6]|[1-3]-[2-7]|mon)(\/[0-4])?(,[1-6])?$/),
    fc.constant("*"),
    fc.string({ maxLength: 4 }),
  );
  const stable = fc.property(fc.array(field, { minLength: 5, maxLength: 5 }), (fields) => {
    const expanded = parseExpression(fields.join(" "));
    if (expanded === undefined) return;
    expect(expanded).toMatch(/^((\*|\d+(,\d+)*)( |$)){5}$/);
    expect(parseExpression(expanded)).toBe(expanded);
  });
  fc.assert(stable, { seed: 7, numRuns: 5000 });
});

const malformed = [
  "@daily",
  "0 0 6 * * *",
  "0 6 * * 7",
  "60 6 * * *",
  "0 6 L * *",
  "0 6 * * 1#2",
  "*/0 * * * *",
  "0 9-5 * * *",
  "0 0 30 2 *",
];
test.each([
  ...malformed.map((start) => [{ start }, "start must be a five-field cron expression"]),
  [{ start: `${"1,".repeat(500)}1 * * * *` }, "in up to 1000 characters"],
  [{ timezone: "Europe/Berln" }, 'not "Europe/Berln"'],
  [{ end: "00 6 ? * *" }, "start and end must name different times"],
  [{ desiredReplicas: "0" }, "at least 1"],
])("refuses %o", (change, message) => {
  expect(() => prepareTestTrigger(cron, { metadata: { ...metadata, ...change } })).toThrow(message);
});

test("has KEDA's metric name", () => {
  expect(metricNameOf(cron, { ...metadata, end: "*/5 1,2 ? * *" })).toBe("cron-Etc/UTC-06xxx-xSl51Cm2Qmxx");
});

test("an end with no start before it holds the window open, as in KEDA, and draws a caution", async () => {
  const [start, end] = ["0 9 * * 1-5", "0 17 * * *"];
  expect(await (await windowOf("UTC", start, end))("2026-05-09T03:00Z")).toBe(4);
  expect(cautionsFor(cron, { start, end })).toHaveLength(1);
  expect(cautionsFor(cron, metadata)).toEqual([]);
});

test("an expression fires when croner says so, and at no time between its last firing and its next", () => {
  const field = (min, max) =>
    fc.oneof(
      fc.constant("*"),
      fc.uniqueArray(fc.integer({ min, max }), { minLength: 1, maxLength: 3 }).map(String),
    );
  const expressions = fc
    .tuple(field(0, 59), field(0, 23), field(1, 31), field(1, 12), field(0, 6))
    .map((fields) => parseExpression(fields.join(" ")))
    .filter(Boolean);
  const times = fc.integer({ min: Date.UTC(2020, 0), max: Date.UTC(2110, 0) });
  const agrees = fc.property(expressions, times, (expression, time) => {
    const [last, next] = [lastFiring(expression, time), nextFiring(expression, time)];
    expect(next).toBe(new Cron(expression, { utcOffset: 0 }).nextRun(new Date(time)).getTime());
    expect(last).toBeLessThanOrEqual(time);
    expect([nextFiring(expression, last - 1), nextFiring(expression, last)]).toEqual([last, next]);
  });
  fc.assert(agrees, { seed: 1, numRuns: 1_000 });
});
