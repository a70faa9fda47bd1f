// The push streams of one ScaledObject's triggers.
import type { Trigger } from "../../catalog/trigger.js";
import type { Backends } from "../../readings/backend.js";
import type { Cancel } from "../../telemetry/clock.js";

export class Pushes {
  readonly #streams = new Map<string, Cancel>();
  #pushed = false;

  /** Opens and closes streams to match `triggers`. */
  follow(backends: Backends, triggers: readonly Trigger[], onPush: () => void): void {
    const wanted = triggers.flatMap(({ binding }) => (binding?.scaler.subscribe ? [binding] : []));
    this.close(wanted.map(({ key }) => key));
    for (const binding of wanted.filter(({ key }) => !this.#streams.has(key))) {
      const cancel = backends.subscribe(binding, () => {
        this.#pushed = true;
        onPush();
      });
      this.#streams.set(binding.key, cancel);
    }
  }

  /** Whether activity was pushed since the last call. */
  take(): boolean {
    const pushed = this.#pushed;
    this.#pushed = false;
    return pushed;
  }

  close(except: readonly string[] = []): void {
    for (const [key, cancel] of this.#streams) {
      if (except.includes(key)) continue;
      cancel();
      this.#streams.delete(key);
    }
  }
}
