// Ends a caller's wait at its deadline, or when it leaves. The work goes on, for whoever asks next.
import { abortable, MetricError } from "../../scalers/contract/index.js";
import { type Clock, endOfTurn } from "../base/clock.js";
import type { CallOptions } from "./service.js";

function within<T>(clock: Clock, deadlineMs: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const expire = (): void =>
      reject(new MetricError("DEADLINE_EXCEEDED", `no value within ${deadlineMs / 1000} s`));
    let isSettled = false;
    const settled = work.then(resolve, reject).then(() => (isSettled = true));
    // A query that the cache answers has ended by then, and a timer would be a large part of its cost.
    void endOfTurn().then(() => {
      if (!isSettled) void settled.then(clock.after(deadlineMs, expire));
    });
  });
}

export function withCallOptions<T>(
  clock: Clock,
  work: Promise<T>,
  { deadlineMs, signal }: CallOptions = {},
): Promise<T> {
  const answer = deadlineMs === undefined ? work : within(clock, deadlineMs, work);
  if (!signal) return answer;
  return abortable(answer, signal).catch((error: unknown) => {
    throw signal.aborted ? new MetricError("CANCELLED", "the caller left") : error;
  });
}
