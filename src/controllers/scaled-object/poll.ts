// One poll of a ScaledObject that is not paused: read, keep the HPA right, record, and wake or put to sleep.
import { messageOf } from "../../../scalers/contract/index.js";
import type { Definition } from "../../catalog/definition.js";
import type { ScaleTarget } from "../../kube/workloads.js";
import { DEFAULT_MAX_AGE_MS } from "../../readings/cache.js";
import { type Outcome, outcomeOf } from "../../readings/outcome.js";
import { isOn } from "../../resources/annotations.js";
import type { Hpa } from "../../resources/hpa.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import { conditionOf } from "../conditions.js";
import type { Context } from "../context.js";
import { isRefusal, type Subject } from "../runtime/subject.js";
import { canSleep, cooldownEndsAt, mayHaveBeenActive, planReplicas } from "./activation.js";
import { type Assessment, assess } from "./assessment.js";
import { desiredHpa } from "./desired-hpa.js";
import type { HpaMemory, Hpas } from "./hpas.js";
import type { Pushes } from "./pushes.js";
import { scaleTo } from "./scale.js";
import { baseStatus, type Poll, polledStatus } from "./status.js";

export interface Memory extends HpaMemory {
  polledAt?: number;
  /** Activity that may not have reached status. It can only lengthen a cooldown. */
  activeAt?: number;
  hpaRemovedAt?: number;
  pushes: Pushes;
}

export interface Run {
  subject: Subject<ScaledObjectStatus>;
  definition: Definition<ScaledObjectSpec>;
  target: ScaleTarget;
  /** The HPA that has the ScaledObject's HPA name. */
  existing?: Hpa;
  memory: Memory;
}

const HPA_PERIOD_MS = 15_000;

export async function readTriggers(
  { readings, clock }: Context,
  { subject, definition, target, memory }: Run,
): Promise<Outcome[]> {
  const recently = clock.monotonic() - DEFAULT_MAX_AGE_MS;
  // Any reading since the last poll will do, unless it could be the one that stops the workload.
  const winding =
    conditionOf(subject.object.status, "Active")?.status !== "True" &&
    canSleep(definition.spec, target.replicas);
  // After a pause, an outage or another replica's term, the last poll is long ago.
  const oldest = winding ? recently : recently - definition.spec.pollingInterval * 1000;
  const arrivedAfter = Math.max(memory.polledAt ?? recently, oldest);
  const outcomes = await Promise.all(
    definition.triggers.map((trigger) =>
      outcomeOf(trigger, (binding) => readings.cache.poll(binding, { arrivedAfter })),
    ),
  );
  memory.polledAt = clock.monotonic();
  return outcomes;
}

function lastActivity({ status }: ScaledObject, memory: Memory): number | undefined {
  const known = [Date.parse(status?.lastActiveTime ?? ""), memory.activeAt ?? NaN].filter(Number.isFinite);
  return known.length > 0 ? Math.max(...known) : undefined;
}

async function keepHpa(
  hpas: Hpas,
  run: Run,
  outcomes: readonly Outcome[],
): Promise<Pick<Poll, "desired" | "hpaRefusal">> {
  const { subject, definition, target, existing, memory } = run;
  if (definition.triggers.some(({ invalid }) => invalid)) return {};
  const scaleTargetRef = {
    apiVersion: target.kind.apiVersion,
    kind: target.kind.kind,
    name: target.scale.metadata.name,
  };
  const desired = desiredHpa({
    object: subject.object,
    owner: subject.ownerReference,
    definition,
    scaleTargetRef,
    outcomes,
    existing,
  });
  try {
    await hpas.apply(subject, desired, existing, memory);
    return { desired };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return { hpaRefusal: messageOf(error) };
  }
}

/** KEDA counts the HPA's failed queries as well as its own polls, so polls speed up to reach a fallback as soon. */
function intervalMs({ pollingInterval }: ScaledObjectSpec, { covered, fallingBack }: Assessment): number {
  const pollMs = pollingInterval * 1000;
  return covered && !fallingBack ? 1 / (1 / pollMs + 1 / HPA_PERIOD_MS) : pollMs;
}

export async function poll(context: Context, hpas: Hpas, run: Run): Promise<number> {
  const { subject, definition, target, existing, memory } = run;
  const { object } = subject;
  const { spec } = definition;
  const { replicas } = target;

  const outcomes = await readTriggers(context, run);
  const forced = memory.pushes.take() || isOn(object, "force-activation");
  const assessment = assess(definition, outcomes, { health: object.status?.health, replicas, forced });
  const { activity } = assessment;
  const awake = canSleep(spec, replicas);
  const now = context.clusterTime();
  if (mayHaveBeenActive(activity, conditionOf(object.status, "Active"), awake)) memory.activeAt = now;
  const lastActiveAt = lastActivity(object, memory);
  const cooled =
    now >=
    cooldownEndsAt({ ...spec, createdAt: Date.parse(object.metadata.creationTimestamp ?? ""), lastActiveAt });

  const hpa = await keepHpa(hpas, run, outcomes);
  // Before the scale, so that a crash in between cannot leave a woken workload with no cooldown on record.
  const seen = { outcomes, assessment, cooling: awake && !cooled, lastActiveAt, existing, ...hpa };
  await subject.setStatus(
    polledStatus(subject.object, definition, baseStatus(subject.object, spec, target), seen),
  );

  const paused = {
    scaleInPaused: isOn(object, "paused-scale-in"),
    scaleOutPaused: isOn(object, "paused-scale-out"),
  };
  const wanted = planReplicas({ ...spec, ...paused, activity, replicas, cooled });
  if (wanted !== undefined && (existing ?? hpa.desired)) await scaleTo(subject, target, wanted);
  return intervalMs(spec, assessment);
}
