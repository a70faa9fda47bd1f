import { defineScaler, integer, misconfigured, parsed, text } from "../contract/index.js";
import { parseExpression, runsEveryDay, runsEveryHour } from "./expression.js";
import { WallClock } from "./wall-clock.js";

const NAME_SPELLINGS: Record<string, string> = { " ": "", "*": "x", "/": "Sl", "?": "Qm", ",": "Cm" };

const spelled = (expression: string): string =>
  expression.replace(/[ */?,]/g, (character) => NAME_SPELLINGS[character] ?? "");

const expression = parsed("a five-field cron expression that names a real time", (written) => {
  const expanded = parseExpression(written);
  return expanded === undefined ? undefined : { written, expanded };
});

export const cron = defineScaler({
  type: "cron",
  parameters: {
    timezone: { schema: text(), doc: "An IANA zone, such as `Europe/Berlin`." },
    start: { schema: expression, doc: "When the window opens." },
    end: { schema: expression, doc: "When it closes." },
    desiredReplicas: { schema: integer(), doc: "The value inside the window. Outside, it is 0." },
  },
  defaultTarget: 1,
  metricName: ({ timezone, start, end }) =>
    timezone && start && end && `cron-${timezone}-${spelled(start.written)}-${spelled(end.written)}`,

  cautions: ({ start, end }) =>
    start && end && runsEveryDay(end.expanded) && !runsEveryDay(start.expanded)
      ? [
          "end comes on days with no start, and the window is open before every end; give end the days of start",
        ]
      : [],

  prepare({ timezone, start, end, desiredReplicas }) {
    if (desiredReplicas < 1) throw misconfigured("desiredReplicas must be at least 1");
    if (start.expanded === end.expanded) throw misconfigured("start and end must name different times");
    try {
      new WallClock(timezone);
    } catch {
      throw misconfigured(`timezone must be an IANA zone such as Europe/Berlin, not "${timezone}"`);
    }
    return { endpoint: { timezone, start: start.expanded, end: end.expanded }, query: { desiredReplicas } };
  },

  async connect({ timezone, start, end }) {
    const { Cron } = await import("croner");
    const clock = new WallClock(timezone);
    // The schedules run on clock readings, where no hour is missing, so a change of offset skips no start or end.
    const nextOf = (pattern: string): ((reading: number) => number) => {
      const schedule = new Cron(pattern, { utcOffset: 0 });
      return (reading) => {
        const next = schedule.nextRun(new Date(reading));
        if (next === null) throw misconfigured("start or end never comes");
        return next.getTime();
      };
    };
    const [nextStart, nextEnd] = [nextOf(start), nextOf(end)];
    const hourly = runsEveryHour(start) && runsEveryHour(end);
    return {
      isOpen(now: number): boolean {
        const reading = hourly ? clock.reading(now) : clock.furthestReading(now);
        return nextEnd(reading) <= nextStart(reading);
      },
    };
  },

  read: (window, { desiredReplicas }, context) =>
    Promise.resolve({ samples: [{ value: window.isOpen(context.now()) ? desiredReplicas : 0 }] }),
  close() {},
});
