// The streams on which backends say that a trigger's value may have changed, or that an external-push trigger is
// active. A notification decides nothing: the poll that it starts reads the backend as any other does.
import type { Cancel } from "../base/clock.js";
import type { Binding, Trigger } from "../catalog/trigger.js";
import type { Outcome } from "../readings/outcome.js";
import type { Context } from "./context.js";

/** However many notifications come, they start one poll in this time, and one after the last of them. */
export const MERGE_MS = 500;
/** After a notification, a read that fails is tried again this soon. */
export const RETRY_MS = 5_000;

export class Notifications {
  /** A stream has reported activity, and no run has acted on it yet. */
  streamedActive = false;
  readonly #streams = new Map<string, Cancel>();
  #cancelPause: Cancel | undefined;
  #cameInPause = false;
  /** On the monotonic clock, until a poll has answered it. Only a read begun after it sees the new work. */
  #pendingSince: number | undefined;

  /** Opens and closes streams to match `triggers`. Without `onActive`, none is opened for activity. */
  follow(
    { readings, clock }: Context,
    triggers: readonly Trigger[],
    poll: () => void,
    onActive?: () => void,
  ): void {
    const onChange = (): void => {
      this.#cameInPause = this.#cancelPause !== undefined;
      if (this.#cameInPause) return;
      this.#pendingSince = clock.monotonic();
      this.#cancelPause = clock.after(MERGE_MS, () => {
        this.#cancelPause = undefined;
        if (this.#cameInPause) onChange();
      });
      poll();
    };
    const subscribe = (binding: Binding): Cancel => {
      const cancel = readings.backends.streams.subscribe(binding, () => {
        this.streamedActive = true;
        onActive?.();
      });
      return () => {
        cancel();
        this.streamedActive = false;
      };
    };

    const wanted = new Map<string, () => Cancel>();
    for (const { binding } of triggers) {
      if (binding?.channel !== undefined)
        wanted.set(`${binding.clientKey} ${binding.channel}`, () =>
          readings.backends.streams.listen(binding, onChange),
        );
      if (onActive && binding?.scaler.subscribe) wanted.set(binding.key, () => subscribe(binding));
    }
    this.#closeStreams((key) => !wanted.has(key));
    for (const [key, open] of wanted) if (!this.#streams.has(key)) this.#streams.set(key, open());
  }

  /** The time before which a read of this binding must not have begun. */
  begunAfter({ channel }: Binding): number | undefined {
    return channel === undefined ? undefined : this.#pendingSince;
  }

  /** Call with each poll's outcomes. Returns the time until the next poll, which is sooner while one is owed. */
  settle(outcomes: readonly Outcome[], nextMs: number | undefined): number | undefined {
    const since = this.#pendingSince;
    if (since === undefined) return nextMs;
    const owed = outcomes.some(
      ({ trigger, reading }) =>
        trigger.binding?.channel !== undefined && !(reading && reading.begunAt >= since),
    );
    if (owed) return Math.min(nextMs ?? Infinity, RETRY_MS);
    this.#pendingSince = undefined;
    return nextMs;
  }

  close(): void {
    this.#closeStreams(() => true);
    this.#cancelPause?.();
    this.#cancelPause = this.#pendingSince = undefined;
  }

  #closeStreams(unwanted: (key: string) => boolean): void {
    for (const [key, cancel] of this.#streams) {
      if (!unwanted(key)) continue;
      cancel();
      this.#streams.delete(key);
    }
  }
}
