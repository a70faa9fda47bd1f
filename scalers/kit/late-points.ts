/** How long the clouds' monitoring services may take to publish all of a minute's samples. */
export const PUBLISHING_DELAY_MS = 180_000;

export interface Point {
  value: number;
  /** The end of its period. A point without one is taken as complete. */
  endedAt?: number;
}

/**
 * A sum over a period that has only just ended lacks the samples that are still on their way. So the points that
 * ended after `completeUntil` may raise the value of the last one before, and not lower it. `points` are newest first.
 */
export function despiteLateSamples(points: readonly Point[], completeUntil: number): number | undefined {
  const complete = points.findIndex(({ endedAt = -Infinity }) => endedAt <= completeUntil);
  const values = (complete < 0 ? points : points.slice(0, complete + 1)).map(({ value }) => value);
  return values.length > 0 ? values.reduce((a, b) => Math.max(a, b)) : undefined;
}
