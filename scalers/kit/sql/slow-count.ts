// A count that runs out of time gives no number, so the largest backlogs would have nothing to drain them. A plain
// count(*) can stop at a limit, which gives a lower bound. No other query can be cut short without knowing what it means.
import type { Measurement, ReadContext } from "../../contract/index.js";

const PLAIN_COUNT = /^select\s+count\s*\(\s*(\*|1|[a-z_][\w.]*)\s*\)\s*(?:as\s+\w+\s+)?(from\s[^;]*);?$/i;
/** What could make it more than one count of the rows. Even in a string or a subquery, it is not worth telling apart. */
const NOT_PLAIN = /\b(group|having|union|intersect|except|order|limit|offset|fetch|for|into|option)\b/i;

/** The rest is for the last query to fail in. */
const SHARE_OF_TIMEOUT = 0.9;
/** A read that fails after this much of its time has run out of it. */
const LATE = 0.8;

/** A dialect's way to select a column from no more than `limit` rows. */
export type FirstRows = (column: string, from: string, limit: number) => string;

export const withLimit: FirstRows = (column, from, limit) => `SELECT ${column} ${from}\nLIMIT ${limit}`;

/** The count of `sql` over its first rows, if it is a plain one. */
export function countUpTo(sql: string, limit: number, firstRows: FirstRows): string | undefined {
  const [, counted, from] = PLAIN_COUNT.exec(sql.trim()) ?? [];
  if (!from || NOT_PLAIN.test(from)) return undefined;
  const rows = firstRows(`${counted === "*" ? 1 : counted} AS counted`, from, limit);
  return `SELECT count(counted) FROM (${rows}) first_rows`;
}

/**
 * The user's query always gets the whole time at first. Once it has run out, later reads count up to ever higher
 * limits, until one is not reached. Only the user's own query ever gives an exact value.
 */
export async function readOrBound(
  sql: string,
  firstRows: FirstRows,
  context: ReadContext,
  read: (sql: string, context: ReadContext) => Promise<Measurement>,
): Promise<Measurement> {
  const start = performance.now();
  const spent = (): number => performance.now() - start;
  const state = context.remember("slow count", () => ({ ranOut: false }));
  if (!state.ranOut) {
    return read(sql, context).catch((error: unknown) => {
      state.ranOut = spent() >= context.timeoutMs * LATE && countUpTo(sql, 1, firstRows) !== undefined;
      throw error;
    });
  }
  const inTimeLeft = (text: string): Promise<Measurement> =>
    read(text, { ...context, timeoutMs: context.timeoutMs * SHARE_OF_TIMEOUT - spent() });
  let reached = 0;
  try {
    for (let limit = 10; state.ranOut; limit *= 10) {
      reached = (await inTimeLeft(countUpTo(sql, limit, firstRows) ?? sql)).samples[0]?.value ?? 0;
      state.ranOut = reached === limit;
    }
    return await inTimeLeft(sql);
  } catch (error) {
    if (reached === 0 || spent() < context.timeoutMs * LATE) throw error;
    const lowerBound = "the query runs out of time, so only its first rows were counted";
    return { samples: [{ value: reached }], lowerBound };
  }
}
