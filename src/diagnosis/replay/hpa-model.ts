// A model of Kubernetes' HPA controller, for external metrics and pods that are ready at once.
// test/slow/replay.test.ts compares it with the real one.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import type { Behavior, Hpa, HpaMetric } from "../../resources/hpa.js";
import {
  DEFAULT_BEHAVIOR,
  HPA_DOWNSCALE_WINDOW_SECONDS,
  isTolerated,
  ratioOf,
  replicasFor,
} from "../../resources/hpa-formula.js";

type Rules = NonNullable<Behavior["scaleUp"]>;

interface Recommendation {
  at: number;
  count: number;
}

/** The API server accepts no longer period in a policy. */
const LONGEST_PERIOD_MS = 1_800_000;

const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);

function countFor(
  { target }: NonNullable<HpaMetric["external"]>,
  value: number,
  current: number,
  behavior: Behavior | undefined,
): number {
  const scaling = {
    target: parseQuantity(target.averageValue ?? target.value ?? "") ?? NaN,
    metricType: target.type,
  };
  const ratio = ratioOf(value, scaling.target * (target.type === "Value" ? 1 : current));
  return isTolerated(ratio, behavior) ? current : replicasFor(value, scaling, current);
}

/** One HPA's memory. Make a new one when the HPA is deleted. */
export class HpaModel {
  #recommendations: Recommendation[] | undefined;
  #changes: { at: number; by: number }[] = [];

  constructor(private readonly downscaleWindowSeconds = HPA_DOWNSCALE_WINDOW_SECONDS) {}

  /** The count after one sync. `valueOf` gives `undefined` for a metric that cannot be read. */
  sync(
    spec: Hpa["spec"],
    current: number,
    valueOf: (metric: string) => number | undefined,
    now: number,
  ): number {
    this.#recommendations ??= [{ at: now, count: current }];
    const next = this.#decide(spec, current, valueOf, now);
    if (next !== current) {
      this.#changes = this.#changes.filter(({ at }) => now - at < LONGEST_PERIOD_MS);
      this.#changes.push({ at: now, by: next - current });
    }
    return next;
  }

  #decide(...[spec, current, valueOf, now]: Parameters<HpaModel["sync"]>): number {
    const { minReplicas = 1, maxReplicas, metrics = [], behavior } = spec;
    if (current === 0) return 0;
    if (current < minReplicas || current > maxReplicas) return clamp(current, minReplicas, maxReplicas);

    const counts = metrics.flatMap(({ external }) => {
      if (!external) return [];
      const value = valueOf(external.metric.name);
      return [value === undefined ? undefined : countFor(external, value, current, behavior)];
    });
    const asked = Math.max(...counts.map((count) => count ?? -Infinity));
    // A metric that fails blocks scaling in, and not scaling out.
    if (counts.includes(undefined) && asked < current) return current;

    const upSeconds = behavior?.scaleUp?.stabilizationWindowSeconds ?? 0;
    const downSeconds = behavior?.scaleDown?.stabilizationWindowSeconds ?? this.downscaleWindowSeconds;
    const earlier = (seconds: number): Recommendation[] =>
      (this.#recommendations ?? []).filter(({ at }) => now - at < seconds * 1000);
    const [lowest, highest] = [
      earlier(upSeconds).reduce((least, { count }) => Math.min(least, count), asked),
      earlier(downSeconds).reduce((most, { count }) => Math.max(most, count), asked),
    ];
    this.#recommendations = [...earlier(Math.max(upSeconds, downSeconds)), { at: now, count: asked }];

    // Without `behavior`, an older rule applies: the highest recent count, and at most a doubling at a time.
    if (!behavior) return clamp(Math.min(highest, Math.max(2 * current, 4)), minReplicas, maxReplicas);
    const stable = clamp(current, lowest, highest);
    if (stable === current) return current;
    const allowed =
      stable > current
        ? Math.min(stable, current + this.#room("up", behavior.scaleUp, current, now))
        : Math.max(stable, current - this.#room("down", behavior.scaleDown, current, now));
    return clamp(allowed, minReplicas, maxReplicas);
  }

  /** How many replicas the policies let it add or remove now. Each counts from the start of its period. */
  #room(way: "up" | "down", rules: Rules | undefined, current: number, now: number): number {
    if (rules?.selectPolicy === "Disabled") return 0;
    const rooms = (rules?.policies ?? DEFAULT_BEHAVIOR[way === "up" ? "scaleUp" : "scaleDown"].policies).map(
      ({ type, value, periodSeconds }) => {
        const recent = this.#changes.filter(({ at }) => now - at < periodSeconds * 1000);
        const start = recent.reduce((count, { by }) => count - by, current);
        if (way === "up")
          return (type === "Pods" ? start + value : Math.ceil(start * (1 + value / 100))) - current;
        return current - (type === "Pods" ? start - value : Math.trunc(start * (1 - value / 100)));
      },
    );
    return Math.max(0, rules?.selectPolicy === "Min" ? Math.min(...rooms) : Math.max(...rooms));
  }
}
