import { describe, expect, test } from "vitest";
import { scalingSchedules } from "../../../src/resources/scaling-schedule.js";
import { combineWindows } from "../../../src/resources/schedule-effect.js";
import { windowTime } from "../../../src/resources/schedule-window.js";
import { validate } from "../../../src/resources/validation.js";
import { scalingSchedule } from "../../lab/objects.js";

const minuteOf = (instant) => new Date(instant).toISOString().slice(5, 16);

/** Follows the window from edge to edge, and checks on the way that it keeps its state until the last moment. */
async function edges(window, from, count) {
  // A new one each time, as after a restart.
  const at = async (now) => windowTime(window, now);
  const found = [];
  for (let now = Date.parse(from); found.length < count;) {
    const { isOpen, changesAt } = await at(now);
    if (changesAt === undefined) break;
    expect([await at((now + changesAt) / 2), await at(changesAt - 1)]).toEqual([
      { isOpen, changesAt },
      { isOpen, changesAt },
    ]);
    found.push(`${(await at((now = changesAt))).isOpen ? "opens" : "closes"} ${minuteOf(now)}`);
  }
  return found;
}

describe("a window", () => {
  const oslo = (start, end) => ({ timezone: "Europe/Oslo", start, end });
  // Oslo's clocks go forward at 01:00 UTC on 28 March 2027, and back at 01:00 UTC on 31 October.
  test.for([
    [
      "skips the weekend",
      oslo("0 8 * * 1-5", "0 18 * * 1-5"),
      "2027-01-08T12:00Z",
      ["closes 01-08T17:00", "opens 01-11T07:00"],
    ],
    [
      "spans midnight",
      oslo("0 22 * * *", "0 6 * * *"),
      "2027-01-08T23:30Z",
      ["closes 01-09T05:00", "opens 01-09T21:00"],
    ],
    [
      "stays closed before an end that had no start",
      oslo("0 22 * * 1-5", "0 6 * * *"),
      "2027-01-09T00:00Z",
      ["closes 01-09T05:00", "opens 01-11T21:00"],
    ],
    [
      "keeps local time across spring",
      oslo("0 22 * * *", "0 6 * * *"),
      "2027-03-27T12:00Z",
      ["opens 03-27T21:00", "closes 03-28T04:00"],
    ],
    [
      "opens at the jump if its start is skipped",
      oslo("30 2 * * *", "0 6 * * *"),
      "2027-03-27T12:00Z",
      ["opens 03-28T01:00", "closes 03-28T04:00"],
    ],
    [
      "opens once in the repeated hour",
      oslo("15 2 * * *", "45 2 * * *"),
      "2027-10-30T12:00Z",
      ["opens 10-31T00:15", "closes 10-31T00:45", "opens 11-01T01:15"],
    ],
    [
      "of every hour also opens in the repeated one",
      oslo("15 * * * *", "45 * * * *"),
      "2027-10-31T00:30Z",
      ["closes 10-31T00:45", "opens 10-31T01:15", "closes 10-31T01:45"],
    ],
    [
      "follows a change of half an hour",
      { timezone: "Australia/Lord_Howe", start: "0 1 * * *", end: "0 3 * * *" },
      "2027-10-02T12:00Z",
      ["opens 10-02T14:30", "closes 10-02T16:00"],
    ],
    [
      "works at the far end of the zones",
      { timezone: "Pacific/Kiritimati", start: "0 0 1 * *", end: "0 0 2 * *" },
      "2027-01-15T00:00Z",
      ["opens 01-31T10:00", "closes 02-01T10:00"],
    ],
    [
      "waits for a leap day",
      { timezone: "UTC", start: "0 0 29 2 *", end: "0 0 1 3 *" },
      "2027-01-01T00:00Z",
      ["opens 02-29T00:00", "closes 03-01T00:00"],
    ],
    [
      "that is one-off has two edges",
      { from: "2027-01-05T08:00:00+01:00", until: "2027-01-05T10:00:00Z" },
      "2027-01-01T00:00Z",
      ["opens 01-05T07:00", "closes 01-05T10:00"],
    ],
    [
      "with no from is open at once",
      { until: "2027-01-05T10:00:00Z" },
      "2027-01-01T00:00Z",
      ["closes 01-05T10:00"],
    ],
  ])("%s", async ([, window, from, expected]) =>
    expect(await edges(window, from, window.until ? 5 : expected.length)).toEqual(expected),
  );
});

test.for([
  [
    "the highest minimum",
    [{ minReplicas: 2 }, { minReplicas: 4 }],
    { minReplicas: 4, maxReplicas: undefined },
  ],
  ["the lowest maximum", [{ maxReplicas: 0 }, { maxReplicas: 4 }], { maxReplicas: 0 }],
  ["a maximum over a minimum", [{ minReplicas: 4 }, { maxReplicas: 1 }], { minReplicas: 1, maxReplicas: 1 }],
  ["a pause over both", [{ maxReplicas: 0 }, { pause: true }], { pause: true, windows: ["1 of s"] }],
  [
    "no closed window",
    [{ pause: true, isOpen: false }, { minReplicas: 1 }],
    { minReplicas: 1, windows: ["1 of s"] },
  ],
  ["the first change", [{ changesAt: 9 }, { changesAt: 5, isOpen: false }, {}], { nextChange: 5 }],
])("an overlap takes %s", ([, windows, expected]) =>
  expect(
    combineWindows(windows.map((each, name) => ({ schedule: "s", name, isOpen: true, ...each }))),
  ).toMatchObject(expected),
);

const day = { name: "day", timezone: "Europe/Oslo", start: "0 8 * * *", end: "0 18 * * *", minReplicas: 4 };
const once = { name: "once", until: "2027-01-05T10:00:00Z", pause: true };

test.for([
  [[{ ...day, timezone: "Europe/Olso" }], /windows\[0\].timezone must be an IANA zone/],
  [[{ ...day, timezone: undefined }], /needs either timezone, start and end/],
  [[{ ...day, until: once.until }], /needs either/],
  [[{ ...day, start: "0 0 30 2 *" }], /start must be a five-field cron expression/],
  [[{ ...day, end: "0 8 * * ?" }], /end must name other times/],
  [[{ ...day, maxReplicas: 3 }], /minReplicas must not exceed/],
  [[{ ...once, pause: false }], /needs minReplicas, maxReplicas or pause/],
  [[{ ...once, until: "2027-01-05T10:00:00" }], /until must be a time with its offset/],
  [[{ ...once, from: "2027-02-30T10:00:00Z" }], /from must be a time/],
  [[{ ...once, from: once.until }], /until must be after from/],
  [[day, day], /windows\[1\].name repeats/],
  [[day], /values must not be empty/, { selector: { matchExpressions: [{ key: "a", operator: "In" }] } }],
  [[day], /spec.selector is required/, { selector: undefined }],
])("refuses %j", ([windows, message, spec]) =>
  expect(
    validate(scalingSchedules, scalingSchedule("s", windows, spec)).problems.map((found) => found.message),
  ).toEqual([expect.stringMatching(message)]),
);
