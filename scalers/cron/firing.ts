// When an expression fires. It works on a clock's readings, where no hour is missing or repeated.
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** The longest wait is for 29 February across a year such as 2100. */
const LONGEST_WAIT = 8 * 366 * DAY;

function matcherOf(field = "*"): (value: number) => boolean {
  const values = new Set(field.split(",").map(Number));
  return (value) => field === "*" || values.has(value);
}

/** From the minute `from`, skips each day, hour or minute that does not match. */
function search(expression: string, from: number, direction: 1 | -1): number {
  const fields = expression.split(" ");
  const at = (index: number): ((value: number) => boolean) => matcherOf(fields[index]);
  const [isMinute, isHour, isDate, isMonth, isWeekday] = [at(0), at(1), at(2), at(3), at(4)];
  const eitherDayCounts = fields[2] !== "*" && fields[4] !== "*";

  function mismatchAt(date: Date): number | undefined {
    const days = [isDate(date.getUTCDate()), isWeekday(date.getUTCDay())];
    const isDay = eitherDayCounts ? days.includes(true) : !days.includes(false);
    if (!isDay || !isMonth(date.getUTCMonth() + 1)) return DAY;
    if (!isHour(date.getUTCHours())) return HOUR;
    return isMinute(date.getUTCMinutes()) ? undefined : MINUTE;
  }

  for (let time = from; Math.abs(time - from) <= LONGEST_WAIT;) {
    const unit = mismatchAt(new Date(time));
    if (unit === undefined) return time;
    time = Math.floor(time / unit) * unit + (direction > 0 ? unit : -MINUTE);
  }
  return direction * Infinity;
}

const minuteOf = (reading: number): number => Math.floor(reading / MINUTE) * MINUTE;

/** The first firing after `reading`. The expression is one that `parseExpression` returned. */
export const nextFiring = (expression: string, reading: number): number =>
  search(expression, minuteOf(reading) + MINUTE, 1);

/** The last firing up to and including `reading`. */
export const lastFiring = (expression: string, reading: number): number =>
  search(expression, minuteOf(reading), -1);
