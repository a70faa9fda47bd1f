// Users' regular expressions, in Go's syntax and in linear time.
import { RE2JS } from "re2js";
import { type Account, invalidParameter, messageOf, MetricError } from "../contract/index.js";

const MAX_LENGTH = 1_000;
const MAX_EXPANDED_LENGTH = 100_000;
// Linear time is still pattern size times text size, and matching blocks every other read.
const MAX_STEPS = 20_000_000;
const STEPS_TO_COMPILE = 100;

export type WholeMatch = (text: string) => boolean;

/** Compiling writes out each `{n,m}` in full. RE2 itself refuses more than 1,000 copies. */
function mostCopies(source: string): number {
  let copies = 1;
  for (const [, least, most] of source.matchAll(/\{(\d+)(?:,(\d*))?\}/g)) {
    copies *= Math.max(1, Number(most || least));
  }
  return Math.min(copies, 1_000);
}

function requireSize(parameter: string, source: string): void {
  if (source.length <= MAX_LENGTH && source.length * mostCopies(source) <= MAX_EXPANDED_LENGTH) return;
  throw invalidParameter(
    parameter,
    `the regular expression in ${parameter} may have ${MAX_LENGTH} characters, ` +
      `and ${MAX_EXPANDED_LENGTH} when multiplied by its counted repeats`,
  );
}

function compile(parameter: string, source: string): RE2JS {
  try {
    return RE2JS.compile(source);
  } catch (error) {
    throw invalidParameter(parameter, `${parameter} is not a valid regular expression: ${messageOf(error)}`);
  }
}

/** For `prepare`, so that a bad pattern is refused when it is applied. */
export function requirePattern(parameter: string, source: string): void {
  requireSize(parameter, source);
  // Only the syntax matters here, and writing out the repeats is the slow part.
  compile(parameter, source.replace(/\{\d+(,\d*)?\}/g, "{1}"));
}

/**
 * Make one for each read: the patterns that it compiles share a limit on their work. With the read's account it
 * waits for the namespace's turn, so fetch the texts first and match them straight after.
 */
export async function patternCompiler(
  parameter: string,
  account?: Account,
): Promise<(source: string) => WholeMatch> {
  await account?.takeTurn();
  let steps = 0;
  function spend(more: number): void {
    steps += more;
    if (steps <= MAX_STEPS) return;
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      `the regular expression in ${parameter} takes more than ${MAX_STEPS} steps on this answer; simplify it`,
    );
  }

  return (source) => {
    requireSize(parameter, source);
    const pattern = compile(parameter, source);
    const size = pattern.programSize();
    spend(size * STEPS_TO_COMPILE);
    return (text) => {
      spend(size * (text.length + 1));
      return pattern.testExact(text);
    };
  };
}
