// A run in which the backlog comes from a simulated queue, and so responds to the count.
import type { Sample } from "../../../scalers/contract/index.js";
import type { Trigger } from "../../catalog/trigger.js";
import { type Pods, summarizePods } from "../../plans/target-wait/pods.js";
import { backlogIndexOf, POD_RATE, targetWaitOf } from "../../resources/target-wait.js";
import { sampleIn } from "./open-loop.js";
import { Queue, type Waits, type Workers } from "./queue.js";
import { type Range, type Recording, stepOf } from "./range.js";
import { type Counts, type Scenario, simulate, type World } from "./simulate.js";

export interface Load extends Workers {
  /** The items that arrive in each second of the range. */
  arrivals: Uint32Array;
  /** An item that waits longer is late. */
  targetSeconds: number;
}

export interface Served extends Waits {
  /** With the time that removed pods take to finish their item. */
  podHours: number;
  /** The pods' time over the time that they worked, so 1 is the least possible. */
  cost: number;
  /** The items that wait, in each step. */
  waiting: Recording;
}

const MAX_PODS = 20_000;

/** Under a formula its result is the backlog, whatever its triggers measure. */
export const measuresBacklog = ({ spec, formula }: Scenario["definition"], { index }: Trigger): boolean =>
  formula !== undefined || index === backlogIndexOf(spec.triggers);

export const backlogTriggerOf = (definition: Scenario["definition"]): Trigger | undefined =>
  definition.formula
    ? undefined
    : definition.triggers.find((trigger) => measuresBacklog(definition, trigger));

/** Whether a target wait would have neither a counter to learn a pod's rate from, nor a stated one. */
export function lacksPodRate({ object, definition }: Pick<Scenario, "object" | "definition">): boolean {
  const wait = targetWaitOf(object);
  return (
    wait !== undefined && !wait.completed && !wait.podRate && !backlogTriggerOf(definition)?.countsFinished
  );
}

function forQueue(scenario: Scenario, { podRate }: Load): Scenario {
  const { object, definition } = scenario;
  const stated = lacksPodRate(scenario) && { [POD_RATE]: `${podRate.toFixed(9)}/s` };
  return {
    ...scenario,
    object: {
      ...object,
      metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...stated } },
    },
    definition: { ...definition, formula: definition.formula && ((values) => Object.values(values)[0] ?? 0) },
  };
}

/** What the first minute needs and one more, so that a run does not begin with a backlog of its own making. */
function firstCount({ definition: { spec } }: Scenario, { arrivals, podRate }: Load): number {
  const minute = arrivals.subarray(0, 60);
  const needed = Math.ceil(minute.reduce((sum, each) => sum + each, 0) / minute.length / podRate) + 1;
  return Math.min(Math.max(needed, spec.minReplicaCount ?? 0), spec.maxReplicaCount);
}

function checkedCount(replicas: number): number {
  if (replicas <= MAX_PODS) return replicas;
  throw new Error(
    `it reaches ${replicas} pods, and the limit is ${MAX_PODS}; check --pod-rate, or lower maxReplicaCount`,
  );
}

export async function runClosedLoop(
  given: Scenario,
  load: Load,
  range: Range,
  progress: (share: number) => void,
  startWith = firstCount(given, load),
): Promise<Counts & { served: Served }> {
  const scenario = forQueue(given, load);
  const { object, definition, recordings } = scenario;
  const queue = new Queue(load.arrivals, load, load.targetSeconds, checkedCount(startWith));
  const wait = targetWaitOf(object);
  const { workInProgress, countsFinished } = backlogTriggerOf(definition) ?? {};
  const waiting: Recording = [];
  let seconds = 0;
  let pods: Pods | undefined;

  const world: World = {
    initial: startWith,
    samplesAt(now) {
      const step = stepOf(range, now);
      queue.runUntil((seconds = Math.floor((now - range.from) / 1000)));
      while (waiting.length <= step) waiting.push(queue.waiting);
      waiting[step] = Math.max(waiting[step] ?? 0, queue.waiting);
      const backlog: Sample = {
        value: queue.waiting + (workInProgress === "included" ? queue.inProgress : 0),
        completed: wait && countsFinished ? queue.completed : undefined,
      };
      return definition.triggers.map((trigger, index) => {
        if (measuresBacklog(definition, trigger)) return backlog;
        const recording = recordings[index] ?? [];
        return recording.length > 0 ? sampleIn(recording, step) : { value: 0 };
      });
    },
    workers() {
      if (!wait) return {};
      const at = (time: number): number => range.from + time * 1000;
      if (pods?.ready !== queue.pods.length || pods.starting.length > 0)
        pods = summarizePods(
          queue.pods.map(({ createdAt, readyAt }) => ({
            createdAt: at(createdAt),
            readyAt: readyAt <= seconds ? at(readyAt) : undefined,
          })),
        );
      return { pods, completed: wait.completed ? queue.completed : undefined };
    },
    scale: (replicas) => queue.scale(checkedCount(replicas)),
  };
  const counts = await simulate(scenario, world, range, progress);
  queue.runUntil(load.arrivals.length);
  while (waiting.length < range.steps) waiting.push(queue.waiting);
  const { podSeconds, workSeconds } = queue;
  const served = {
    ...queue.finish(),
    podHours: podSeconds / 3_600,
    cost: podSeconds / (workSeconds || 1),
    waiting,
  };
  return { ...counts, served };
}
