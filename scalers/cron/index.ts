import {
  defineScaler,
  integer,
  invalidParameter,
  parsed,
  text,
  type TriggerFacts,
} from "../contract/index.js";
import { MAX_LENGTH, parseExpression, runsEveryDay, runsEveryHour } from "./expression.js";
import { nextFiring } from "./firing.js";
import { isZone, WallClock } from "./wall-clock.js";

const NAME_SPELLINGS: Record<string, string> = { " ": "", "*": "x", "/": "Sl", "?": "Qm", ",": "Cm" };

const spelled = (expression: string): string =>
  expression.replace(/[ */?,]/g, (character) => NAME_SPELLINGS[character] ?? "");

const expression = parsed(
  `a five-field cron expression that names a real time, in up to ${MAX_LENGTH} characters`,
  (written) => {
    const expanded = parseExpression(written);
    return expanded === undefined ? undefined : { written, expanded };
  },
);

function changesClocks(timeZone = ""): boolean {
  if (!isZone(timeZone)) return false;
  const clock = new WallClock(timeZone);
  const year = new Date().getUTCFullYear();
  const [winter, summer] = [Date.UTC(year, 0), Date.UTC(year, 6)];
  return clock.reading(summer) - clock.reading(winter) !== summer - winter;
}

export const cron = defineScaler({
  type: "cron",
  workInProgress: () => "unknown",
  parameters: {
    timezone: { schema: text(), doc: "An IANA zone, such as `Europe/Berlin`." },
    start: { schema: expression, doc: "When the window opens." },
    end: { schema: expression, doc: "When it closes." },
    desiredReplicas: { schema: integer(), doc: "The value inside the window. Outside, it is 0." },
  },
  defaultTarget: 1,
  metricName: ({ timezone, start, end }) =>
    timezone && start && end && `cron-${timezone}-${spelled(start.written)}-${spelled(end.written)}`,

  cautions: [
    {
      text: "end comes on days with no start, and the window is open before every end",
      remedy: "give end the days of start",
      parameter: "end",
      when: ({ values: { start, end } }) =>
        start && end && runsEveryDay(end.expanded) && !runsEveryDay(start.expanded),
    },
    {
      text: "start or end fires every minute, so the window is closed while start matches and open while end does",
      remedy: 'give each one moment, as in "0 8 * * 1-5"',
      parameter: "start",
      when: ({ values: { start, end } }) => [start, end].some((edge) => edge?.written.startsWith("* ")),
    },
  ],
  differences: [
    ...["start", "end"].map((parameter) => ({
      text: `${parameter} takes effect once on a night when the clocks change, where KEDA may miss or repeat it`,
      parameter,
      when: ({ metadata }: Pick<TriggerFacts, "metadata">) =>
        /^\S+\s+0?[0-3]\s/.test(metadata[parameter] ?? "") && changesClocks(metadata.timezone),
    })),
    { text: "an unknown time zone is refused, where KEDA fails on each read" },
    { text: 'a date that never comes, such as "0 0 30 2 *", is refused' },
    {
      text: "a start and an end that differ only in spelling are refused, and so is a negative desiredReplicas",
    },
  ],
  examples: () => [
    {
      backend: "none",
      metadata: { timezone: "UTC", start: "0 6 * * *", end: "0 20 * * *", desiredReplicas: "3" },
    },
  ],

  prepare({ timezone, start, end, desiredReplicas }) {
    if (desiredReplicas < 1) throw invalidParameter("desiredReplicas", "desiredReplicas must be at least 1");
    if (start.expanded === end.expanded)
      throw invalidParameter(["end", "start"], "start and end must name different times");
    if (!isZone(timezone))
      throw invalidParameter(
        "timezone",
        `timezone must be an IANA zone such as Europe/Berlin, not "${timezone}"`,
      );
    return { endpoint: { timezone, start: start.expanded, end: end.expanded }, query: { desiredReplicas } };
  },

  connect({ timezone, start, end }) {
    const clock = new WallClock(timezone);
    const hourly = runsEveryHour(start) && runsEveryHour(end);
    return {
      isOpen(now: number): boolean {
        const reading = hourly ? clock.reading(now) : clock.furthestReading(now);
        return nextFiring(end, reading) <= nextFiring(start, reading);
      },
    };
  },

  read: (window, { desiredReplicas }, context) =>
    Promise.resolve({ samples: [{ value: window.isOpen(context.now()) ? desiredReplicas : 0 }] }),
  close() {},
});
