// A dry run that agrees with KEDA has nothing to write, which looks like doing nothing. This counts what it compared.
import { sleep } from "../../base/clock.js";
import { counted } from "../../base/counted.js";
import type { Store } from "../../kube/store.js";
import { conditionOf } from "../../plans/conditions.js";
import type { Status } from "../../plans/step.js";
import type { Kind } from "../../resources/kinds.js";
import { keyOf, type Manifest } from "../../resources/object.js";
import { pointsBy, registerScraped } from "../../telemetry/scraped.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import type { GuardedWriter } from "./guarded-writer.js";

const LOOK_EVERY_MS = 2_000;
const REPEAT_EVERY_MS = 60_000;
/** Activity is left out: the two poll at different moments, and what it leads to shows as a write. */
const COMPARED_CONDITIONS = ["Ready", "Paused"];

function statusDifferences(stored: Status | undefined, decided: Status | undefined): string[] {
  return COMPARED_CONDITIONS.flatMap((type) => {
    const [theirs, ours] = [conditionOf(stored, type), conditionOf(decided, type)];
    if (!ours || (theirs?.status === "True") === (ours.status === "True")) return [];
    return `set ${type} to ${ours.status}, where it is ${theirs?.status ?? "absent"}: ${ours.message}`;
  });
}

export class DryRunReport {
  /** How each object's last run differed, by its kind and key. */
  readonly #differences = new Map<string, string[]>();
  readonly #stores: Store<Manifest>[] = [];

  constructor(
    private readonly telemetry: Telemetry,
    stopped: AbortSignal,
  ) {
    registerScraped(telemetry.registry, {
      name: "plimsoll_dry_run_objects",
      help: "ScaledObjects and ScaledJobs, by whether the dry run would do as KEDA did.",
      points: () => pointsBy("result", Object.entries(this.#counts())),
    });
    void this.#reportUntil(stopped);
  }

  /** Returns what to call after each run of one of the objects. */
  follow({ kind }: Kind, objects: Store<Manifest>): (run: GuardedWriter) => void {
    const nameOf = (object: Manifest): string => `${kind} ${keyOf(object)}`;
    this.#stores.push(objects);
    objects.onChange((before, after) => before && !after && this.#differences.delete(nameOf(before)));
    return ({ object, actions, decided }) => {
      const differences = [...actions, ...statusDifferences(object.status, decided)];
      if (objects.byKey(keyOf(object))) this.#differences.set(nameOf(object), [...new Set(differences)]);
    };
  }

  #counts(): Record<"same" | "different" | "pending", number> {
    const different = [...this.#differences.values()].filter((each) => each.length > 0).length;
    const total = this.#stores.reduce((sum, { size }) => sum + size, 0);
    return { same: this.#differences.size - different, different, pending: total - this.#differences.size };
  }

  /** Reports when the counts have changed, and otherwise once a minute. */
  async #reportUntil(stopped: AbortSignal): Promise<void> {
    const { clock, log } = this.telemetry;
    let last = { summary: "", at: clock.monotonic() };
    for (;;) {
      await sleep(clock, LOOK_EVERY_MS, stopped);
      if (stopped.aborted) return;
      const { same, different, pending } = this.#counts();
      const summary = `dry run: compared ${counted(same + different, "object")} with what KEDA did, and found ${different} different`;
      if (summary === last.summary && clock.monotonic() - last.at < REPEAT_EVERY_MS) continue;
      last = { summary, at: clock.monotonic() };
      for (const [object, would] of this.#differences)
        if (would.length > 0) log.warn({ object, would }, "dry run: differs from what KEDA did");
      log.info({ compared: same + different, different, pending }, summary);
    }
  }
}
