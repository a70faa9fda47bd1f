// RFC 3339, and the spellings of it that `date`, databases and people write. A time without an offset could be in
// any zone, so it is refused.
const INSTANT =
  /^(\d{4}-\d\d-\d\d)(?:T| +)(\d\d:\d\d(?::\d\d(?:\.\d+)?)?) *(?:Z|UTC|([+-]\d\d)(?::?(\d\d))?)$/i;

/** In milliseconds. */
export function parseInstant(written: string): number | undefined {
  const [, date, time, hours = "+00", minutes = "00"] = INSTANT.exec(written.trim()) ?? [];
  const instant = Date.parse(`${date}T${time}${hours}:${minutes}`);
  // Date.parse would take 30 February for a day in March.
  return !Number.isNaN(instant) && new Date(`${date}T00:00Z`).toISOString().startsWith(`${date}`)
    ? instant
    : undefined;
}
