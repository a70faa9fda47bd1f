// Says which schedules select an object, and what their windows come to at a given time.
import { type Problem, problem } from "../../scalers/contract/problem.js";
import type { CpuTurns } from "../base/cpu-turns.js";
import { Informer } from "../kube/informer.js";
import type { WatchProblem } from "../kube/list-watch.js";
import type { Store } from "../kube/store.js";
import {
  CLUSTER_SCALING_SCHEDULE,
  EXTERNAL_METRIC,
  type Kind,
  NAMESPACE,
  SCALING_SCHEDULE,
} from "../resources/kinds.js";
import { selectsAll, selectsLabels } from "../resources/label-selector.js";
import { keyOf, type KubeObject, type Manifest, sameSpec } from "../resources/object.js";
import { ownBoundsOf } from "../resources/own-bounds.js";
import {
  clusterScalingSchedules,
  type Schedule,
  SCHEDULE_KINDS,
  type ScheduleStatus,
  scalingSchedules,
} from "../resources/scaling-schedule.js";
import { combineWindows, type ScheduleEffect, type WindowState } from "../resources/schedule-effect.js";
import { windowTime } from "../resources/schedule-window.js";
import { validate } from "../resources/validation.js";
import type { ObjectSource } from "../sources/source.js";

/** Each poll of an object goes through all the schedules of its namespace. */
const MAX_SCHEDULES = 100;
/** Combining more than this for one object takes over a millisecond. */
const MANY_WINDOWS = 500;

export const TOO_MANY_SCHEDULES = problem(
  "invalid",
  [],
  `its namespace already has the limit of ${MAX_SCHEDULES} ScalingSchedules`,
  { remedy: "delete one, or put the windows of several in one" },
);

const ageOf = ({ metadata }: Manifest): string => `${metadata.creationTimestamp ?? ""} ${metadata.name}`;

/** How many in the queue are older. It bisects, since a namespace may have thousands past its limit. */
function placeIn(queue: readonly { age: string }[], schedule: Manifest): number {
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((queue[middle]?.age ?? "") < ageOf(schedule)) low = middle + 1;
    else high = middle;
  }
  return low;
}

export interface ResolvedSchedule {
  problems: readonly Problem[];
  selects: ScheduleStatus["selects"];
  windowsAt(now: number): Promise<WindowState[]>;
}

const OVER_LIMIT: ResolvedSchedule = {
  problems: [TOO_MANY_SCHEDULES],
  selects: undefined,
  windowsAt: () => Promise.resolve([]),
};

/** An invalid edit must change no count, so the windows that status shows open run to their ends. */
function resolveSchedule(object: Schedule, turns: CpuTurns | undefined): ResolvedSchedule {
  const resource = object.metadata.namespace === undefined ? clusterScalingSchedules : scalingSchedules;
  const { spec, problems = [] } = validate(resource, object);
  const schedule = `${resource.kind} ${object.metadata.name}`;
  const windows = spec?.windows ?? object.status?.inForce ?? [];
  let last: { since: number; until: number; states: WindowState[] } | undefined;
  let evaluating: Promise<void> | undefined;

  // A namespace may have thousands of windows.
  async function evaluate(now: number): Promise<void> {
    await turns?.take(object.metadata.namespace ?? "");
    const states = windows.map((window) => {
      const { name, minReplicas, maxReplicas, pause } = window;
      const { isOpen, changesAt } = windowTime(window, now);
      return { schedule, name, minReplicas, maxReplicas, pause, isOpen, changesAt };
    });
    last = { since: now, until: combineWindows(states).nextChange ?? Infinity, states };
  }

  return {
    problems,
    selects: spec
      ? { selector: spec.selector, namespaceSelector: spec.namespaceSelector }
      : object.status?.selects,
    async windowsAt(now) {
      while (!last || now < last.since || now >= last.until)
        await (evaluating ??= evaluate(now).finally(() => (evaluating = undefined)));
      return last.states;
    },
  };
}

export class Schedules {
  readonly #resolved = new WeakMap<Schedule, ResolvedSchedule>();
  readonly #clusterWide: Store<Manifest>;
  /** By namespace, oldest first. The first ones count, so a new one never displaces one that is in force. */
  readonly #queues = new Map<string, { key: string; age: string }[]>();
  readonly #roomListeners: ((key: string) => void)[] = [];
  readonly #namespaceListeners: ((name: string) => void)[] = [];
  /** Watched only once a schedule selects namespaces by their labels. */
  #namespaces: Store<Manifest> | undefined;

  constructor(
    private readonly source: Pick<ObjectSource, "store">,
    private readonly turns?: CpuTurns,
  ) {
    for (const kind of SCHEDULE_KINDS) {
      source.store(kind).onChange((before, after) => {
        const known = before && after && sameSpec(before, after) && this.#resolved.get(before as Schedule);
        if (known && known.problems.length === 0) this.#resolved.set(after as Schedule, known);
      });
    }
    for (const schedule of source.store(SCALING_SCHEDULE).values()) this.#reorder(undefined, schedule);
    source.store(SCALING_SCHEDULE).onChange((before, after) => this.#reorder(before, after));
    this.#clusterWide = source.store(CLUSTER_SCALING_SCHEDULE);
    this.#clusterWide.values().forEach((schedule) => this.#watchNamespacesFor(schedule));
    this.#clusterWide.onChange((_, after) => after && this.#watchNamespacesFor(after));
  }

  /** False only when it is known that there is none. */
  get mayExist(): boolean {
    const known = this.source.store(SCALING_SCHEDULE).size + this.#clusterWide.size;
    return known > 0 || this.whyUnseen(undefined) !== undefined;
  }

  resolve(object: Manifest): ResolvedSchedule {
    const schedule = object as Schedule;
    const last = this.#queues.get(object.metadata.namespace ?? "")?.[MAX_SCHEDULES - 1];
    if (last && ageOf(object) > last.age) return OVER_LIMIT;
    const resolved = this.#resolved.get(schedule) ?? resolveSchedule(schedule, this.turns);
    this.#resolved.set(schedule, resolved);
    return resolved;
  }

  selects(schedule: Manifest, { metadata: { namespace = "", labels } }: KubeObject): boolean {
    const { selector, namespaceSelector = {} } = this.resolve(schedule).selects ?? {};
    if (!selector || (schedule.metadata.namespace ?? namespace) !== namespace) return false;
    if (!selectsLabels(selector, labels)) return false;
    if (selectsAll(namespaceSelector)) return true;
    const found = this.#namespaces?.get(undefined, namespace);
    // A selector such as NotIn would match a namespace whose labels have not arrived yet.
    if (!found && this.#namespaces instanceof Informer) return false;
    return selectsLabels(namespaceSelector, {
      "kubernetes.io/metadata.name": namespace,
      ...found?.metadata.labels,
    });
  }

  /** `undefined` if no window applies to the object, now or later. */
  async effectOn(kind: Kind, object: Manifest, now: number): Promise<ScheduleEffect | undefined> {
    const counted = this.#queues.get(object.metadata.namespace ?? "")?.slice(0, MAX_SCHEDULES) ?? [];
    if (counted.length === 0 && this.#clusterWide.size === 0) return undefined;
    const selecting = [
      ...counted.flatMap(({ key }) => this.source.store(SCALING_SCHEDULE).byKey(key) ?? []),
      ...this.#clusterWide.values(),
    ].filter((schedule) => this.selects(schedule, object));
    const windows = await Promise.all(selecting.map((schedule) => this.resolve(schedule).windowsAt(now)));
    // Every object that waited for these windows goes on at the same moment.
    if (windows.reduce((count, { length }) => count + length, 0) > MANY_WINDOWS)
      await this.turns?.take(object.metadata.namespace ?? "");
    // An ExternalMetric has no count of its own to bound.
    const applying = windows.flat().filter(({ pause }) => pause || kind.kind !== EXTERNAL_METRIC.kind);
    return applying.length > 0 ? combineWindows(applying, ownBoundsOf(kind.kind, object).max) : undefined;
  }

  /** Why `effectOn` may be out of date. A cluster without the CRDs has no schedules, and that is certain. */
  whyUnseen(namespace: string | undefined): WatchProblem | undefined {
    for (const store of [this.source.store(SCALING_SCHEDULE), this.#clusterWide, this.#namespaces]) {
      if (!(store instanceof Informer)) continue;
      const problem = store.problem(namespace);
      if (problem?.kind === "absent") continue;
      if (problem || !store.synced(namespace))
        return problem ?? { kind: "failing", message: "still listing" };
    }
    return undefined;
  }

  onNamespaceChange(listener: (name: string) => void): void {
    this.#namespaceListeners.push(listener);
  }

  /** For a schedule that was over its namespace's limit until another was deleted. */
  onRoomMade(listener: (key: string) => void): void {
    this.#roomListeners.push(listener);
  }

  #reorder(before: Manifest | undefined, after: Manifest | undefined): void {
    if (before && after && ageOf(before) === ageOf(after)) return;
    const { namespace = "" } = ((after ?? before) as Manifest).metadata;
    const queue = this.#queues.get(namespace) ?? [];
    const left = before ? placeIn(queue, before) : Infinity;
    queue.splice(left, 1);
    const movedUp = left < MAX_SCHEDULES && queue[MAX_SCHEDULES - 1];
    if (after) queue.splice(placeIn(queue, after), 0, { key: keyOf(after), age: ageOf(after) });
    if (queue.length > 0) this.#queues.set(namespace, queue);
    else this.#queues.delete(namespace);
    if (movedUp) for (const listener of this.#roomListeners) listener(movedUp.key);
  }

  #watchNamespacesFor(schedule: Manifest): void {
    if (this.#namespaces || selectsAll(this.resolve(schedule).selects?.namespaceSelector)) return;
    this.#namespaces = this.source.store(NAMESPACE);
    this.#namespaces.onChange((before, after) => {
      if (after && JSON.stringify(before?.metadata.labels) !== JSON.stringify(after.metadata.labels))
        for (const listener of this.#namespaceListeners) listener(after.metadata.name);
    });
  }
}
