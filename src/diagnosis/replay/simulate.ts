// Runs the controller's own step and the model of the HPA on a simulated clock, and makes their writes in memory.
import { misconfigured, type Sample, type Scaler } from "../../../scalers/contract/index.js";
import type { Definition } from "../../catalog/definition.js";
import { isWorthWriting } from "../../controllers/runtime/status-pace.js";
import { stepScaledObject } from "../../plans/scaled-object/step.js";
import type { State } from "../../plans/scaled-object/types.js";
import type { Workers } from "../../plans/target-wait/input.js";
import { compositeTarget, evaluateComposite } from "../../readings/composite.js";
import { type Outcome, outcomeOfReading } from "../../readings/outcome.js";
import { toValues } from "../../readings/reading.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA_PERIOD_MS, valueFor } from "../../resources/hpa-formula.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import type { ScheduleEffect } from "../../resources/schedule-effect.js";
import { backlogIndexOf, sizingOf } from "../../resources/target-wait.js";
import { HpaModel } from "./hpa-model.js";
import { type Range, type Recording, timeOf } from "./range.js";

export interface Scenario {
  object: ScaledObject;
  definition: Definition<ScaledObjectSpec>;
  /** One for each of the definition's triggers. In a closed loop, it is empty for those that have none. */
  recordings: readonly Recording[];
  scheduleAt(now: number): Promise<ScheduleEffect | undefined>;
}

/** What the triggers measure: recorded values, or a queue that responds to the count. */
export interface World {
  /** The count to start with. */
  initial: number;
  /** One for each trigger, and `null` where nothing is known. Time only goes forward. */
  samplesAt(now: number): (Sample | null)[];
  workers?(): Workers;
  scale?(replicas: number): void;
}

export interface Change {
  at: number;
  from: number;
  to: number;
  /** `HPA`, or the code of the controller's reason. */
  by: string;
}

export interface Counts {
  initial: number;
  changes: Change[];
  /** At the end. */
  status?: ScaledObjectStatus;
}

const NOT_RECORDED = misconfigured("nothing was recorded");
const ONE_SERIES = { scaler: {} as Scaler, series: "one" } as const;

export function outcomesOf(
  { triggers }: Scenario["definition"],
  samples: (Sample | null)[],
  now: number,
): Outcome[] {
  return triggers.map((trigger, index) => {
    const sample = samples[index];
    if (!sample) return { trigger, error: NOT_RECORDED };
    const values = toValues({ samples: [sample] }, ONE_SERIES);
    return outcomeOfReading(trigger, { ...values, timestamp: now, begunAt: now, arrivedAt: now });
  });
}

/** What the HPA would be served. */
function servedValue(
  { object, definition: { spec, formula } }: Pick<Scenario, "object" | "definition">,
  outcomes: Outcome[],
  current: number,
  name: string,
): number | undefined {
  const sizing = sizingOf(object);
  const sized = sizing && (sizing.replicas ?? current);
  if (formula) {
    const composite = evaluateComposite(spec, formula, outcomes, undefined);
    if (composite.state !== "value") return undefined;
    return sized === undefined ? composite.value : valueFor(sized, compositeTarget(spec), current);
  }
  const { trigger, metrics } = outcomes.find((each) => each.metrics?.[0]?.name === name) ?? {};
  const { value, target = 1 } = metrics?.[0] ?? {};
  if (sized === undefined || trigger?.index !== backlogIndexOf(spec.triggers)) return value;
  return valueFor(sized, { target, metricType: trigger.spec.metricType }, current);
}

export async function simulate(
  scenario: Scenario,
  world: World,
  range: Range,
  progress: (share: number) => void,
): Promise<Counts> {
  // A gap in the record is not a failing backend.
  const definition = { ...scenario.definition, spec: { ...scenario.definition.spec, fallback: undefined } };
  const { apiVersion, kind, name } = definition.spec.scaleTargetRef;
  const targetKind = { apiVersion, kind, plural: "", namespaced: true };

  const changes: Change[] = [];
  let replicas = world.initial;
  const scale = (at: number, to: number, by: string): void => {
    if (to === replicas) return;
    changes.push({ at, from: replicas, to, by });
    replicas = to;
    world.scale?.(to);
  };

  // The object is taken to be old, so initialCooldownPeriod has passed. What an exported one has learned is left out.
  let object: ScaledObject = {
    ...scenario.object,
    metadata: { ...scenario.object.metadata, creationTimestamp: "1970-01-01T00:00:00Z" },
    status: undefined,
  };
  let state: State = {};
  let hpa: Hpa | undefined;
  let model = new HpaModel();
  let [nextPoll, nextSync, statusWrittenAt] = [range.from, range.from, -Infinity];
  const end = timeOf(range, range.steps);
  for (let now = range.from; now < end; now = Math.min(nextPoll, nextSync)) {
    progress((now - range.from) / (end - range.from));
    const outcomes = outcomesOf(definition, world.samplesAt(now), now);
    if (now === nextPoll) {
      const schedule = await scenario.scheduleAt(now);
      const target = { kind: targetKind, name, replicas };
      const observed = { object, definition, target, hpa, ownedHpas: hpa ? [hpa] : [], outcomes, schedule };
      const step = stepScaledObject(
        state,
        { ...observed, workers: world.workers?.() },
        { now, monotonic: now },
      );
      state = step.state;
      for (const write of step.writes) {
        if (
          write.action === "setStatus" &&
          isWorthWriting(object.status, write.status, now - statusWrittenAt)
        )
          [object, statusWrittenAt] = [{ ...object, status: write.status }, now];
        if (write.action === "scale") scale(now, write.to, write.reason.code);
        if (write.action === "applyHpa") hpa = write.desired;
        if (write.action === "deleteHpa") [hpa, model] = [undefined, new HpaModel()];
      }
      nextPoll = Math.min(now + (step.nextMs ?? Infinity), schedule?.nextChange ?? Infinity);
    }
    if (now === nextSync) {
      const valueOf = (metric: string): number | undefined =>
        servedValue({ object, definition }, outcomes, replicas, metric);
      if (hpa) scale(now, model.sync(hpa.spec, replicas, valueOf, now), "HPA");
      nextSync += HPA_PERIOD_MS;
    }
  }
  return { initial: world.initial, changes, status: object.status };
}
