// Gathers what a ScaledObject's step sees, and makes the writes that it asks for. The decisions are in plans/.
import { messageOf } from "../../../scalers/contract/index.js";
import { scaledObjectKind } from "../../rules/definition-kinds.js";
import type { Definition } from "../../catalog/definition.js";
import { conditionOf } from "../../plans/conditions.js";
import { changeOfScale } from "../../plans/history.js";
import { canSleep } from "../../plans/scaled-object/activation.js";
import { mayHaveMarks } from "../../plans/scaled-object/busy-pods.js";
import { phaseOf, stepScaledObject } from "../../plans/scaled-object/step.js";
import type { Seen, State, Write } from "../../plans/scaled-object/types.js";
import { DEFAULT_MAX_AGE_MS } from "../../readings/cache.js";
import { type Outcome, outcomeOf } from "../../readings/outcome.js";
import { busyPodsMetric } from "../../resources/annotations.js";
import { SCALED_OBJECT } from "../../resources/kinds.js";
import { keyOf } from "../../resources/object.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import type { Context } from "../context.js";
import { Notifications } from "../notifications.js";
import type { Reconciler } from "../runtime/controller.js";
import { isRefusal, isReportable } from "../runtime/object-writer.js";
import { scheduleFor, untilReadOrEdge, WAIT_FOR_SCHEDULES_MS } from "../schedules.js";
import { readBusyPods } from "./busy-pods.js";
import { Pushes } from "./pushes.js";
import type { CountMemory } from "./replica-counts.js";
import { Rest } from "./rest.js";
import { Targets } from "./targets.js";
import { makeWrite, type Run, type Writer } from "./writes.js";

interface Memory {
  state: State;
  polledAt?: number;
  count: CountMemory;
  pushes: Pushes;
  notifications: Notifications;
  /** The last run found it active, and none is under way. The HPA then scales it, so a notification can wait. */
  isSettledActive?: boolean;
  /** What schedules imposed in the last step. */
  limits: string;
  rest?: Rest;
}

const isActive = (object: ScaledObject | undefined): boolean =>
  conditionOf(object?.status, "Active")?.status === "True";

function closeStreams({ pushes, notifications }: Memory): void {
  notifications.close();
  pushes.close();
}

/** What the step should see if it can go on without a write that has failed. */
function withoutWrite(seen: Seen, { action }: Write, error: unknown): Seen | undefined {
  if (seen.object.metadata.deletionTimestamp)
    return seen.target && isRefusal(error) ? { ...seen, target: undefined, busyPods: undefined } : undefined;
  if (action === "markPods" && isReportable(error)) return { ...seen, busyPods: { error: messageOf(error) } };
  const keepsHpa = phaseOf(seen).name === "polled" && (action === "applyHpa" || action === "deleteHpa");
  return keepsHpa && isReportable(error) ? { ...seen, hpaFailure: messageOf(error) } : undefined;
}

const AFTER_HPA_SYNC_MS = 5_000;

/**
 * An edit of the HPA makes its controller sync at once, from the count as it was, and its write may come after the
 * one to zero. That is put right soon, and not a whole polling interval later.
 */
const racesWithHpa = (writes: readonly Write[]): boolean =>
  writes.some(({ action }) => action === "applyHpa") &&
  writes.some((write) => write.action === "scale" && write.to === 0);

export class ScaledObjectReconciler implements Reconciler<ScaledObjectStatus, Memory> {
  readonly kind = SCALED_OBJECT;
  readonly watches;
  readonly hpas;
  readonly #targets: Targets;
  #enqueue: (key: string) => void = () => {};

  constructor(private readonly context: Context) {
    this.#targets = new Targets(context);
    this.hpas = this.#targets.hpas.informer;
    this.watches = [this.#targets.hpas.informer];
  }

  remember(): Memory {
    return { state: {}, count: {}, pushes: new Pushes(), notifications: new Notifications(), limits: "" };
  }

  release(memory: Memory): void {
    closeStreams(memory);
    this.#targets.counts.release(memory.count);
  }

  connect(enqueue: (key: string) => void): void {
    this.#enqueue = enqueue;
    this.#targets.hpas.onOwnedChange(enqueue);
  }

  async reconcile(writer: Writer, memory: Memory): Promise<number | undefined> {
    const { object, namespace, name } = writer;
    memory.isSettledActive = false;
    const definition = await this.context.readings.catalog.find(scaledObjectKind, namespace, name);
    if (!definition) return undefined;
    const phase = phaseOf({ object, definition });
    const { scale, ...found } = await this.#targets.find(writer, phase.spec, memory.count);
    const seen: Seen = { object, definition, ...found };

    if (phase.name === "polled" && found.target && !found.refusal) {
      this.#followPushes(object, phase.definition, memory);
      const reading = this.#readTriggers(object, phase.definition, found.target.replicas, memory);
      const read = await untilReadOrEdge(this.context, writer, reading, memory);
      if (read === "unseen") return WAIT_FOR_SCHEDULES_MS;
      Object.assign(seen, read, { pushed: read.outcomes && memory.pushes.pending });
    } else {
      closeStreams(memory);
      const schedule = await scheduleFor(this.context, writer);
      if (schedule === "unseen") seen.areSchedulesUnseen = true;
      else seen.schedule = schedule;
    }
    const metric = phase.name === "deleted" ? undefined : busyPodsMetric(object);
    // In a pause the marks stay as they are, unless the annotation has gone.
    if (scale && !found.refusal && mayHaveMarks(object) && (phase.name === "polled" || metric === undefined))
      seen.busyPods = await readBusyPods(this.context, writer, scale, metric);
    const nextMs = await this.#step(
      { writer, scale, polledAt: this.context.clock.monotonic() },
      memory,
      seen,
    );
    // Only now, so that a run that fails on the way does not lose the push.
    if (seen.pushed) memory.pushes.pending = false;
    memory.isSettledActive = isActive(writer.object);
    return seen.outcomes ? memory.notifications.settle(seen.outcomes, nextMs) : nextMs;
  }

  async #step(run: Run, memory: Memory, seen: Seen): Promise<number | undefined> {
    const before = memory.state;
    const time = { now: this.context.clusterTime(), monotonic: this.context.clock.monotonic() };
    if (memory.rest?.lasts(seen, time.monotonic)) {
      run.writer.keepStatus();
      return memory.rest.nextMs;
    }
    const { state, writes, nextMs, isTimeless } = stepScaledObject(before, seen, time);
    const isDone = (write: Write): boolean =>
      write.action === "setStatus" && run.writer.hasStatus(write.status);
    memory.rest = isTimeless && writes.every(isDone) ? new Rest(seen, time.monotonic, nextMs) : undefined;
    const isNews = (write: Write): boolean =>
      write.action !== "setStatus" || run.writer.changesState(write.status);
    if (!run.scale && seen.target && writes.some(isNews))
      run.scale = await this.#targets.confirm(run.writer, seen.target, memory.count);
    memory.state = state;
    for (const write of writes) {
      // The next poll must not have to wait for the watch to echo this write.
      if (write.action === "scale") this.#targets.counts.forget(memory.count);
      try {
        memory.state = { ...memory.state, ...(await makeWrite(run, write)) };
        if (write.action === "scale")
          this.context.history.record(
            this.kind,
            seen.object,
            changeOfScale(write, seen.outcomes ?? [], this.context.clusterTime()),
          );
      } catch (error) {
        const changed = withoutWrite(seen, write, error);
        if (!changed) throw error;
        memory.state = before;
        return this.#step(run, memory, changed);
      }
    }
    return racesWithHpa(writes) ? Math.min(nextMs ?? Infinity, AFTER_HPA_SYNC_MS) : nextMs;
  }

  async #readTriggers(
    object: ScaledObject,
    { spec, triggers }: Definition<ScaledObjectSpec>,
    replicas: number,
    memory: Memory,
  ): Promise<Outcome[]> {
    const { readings, clock } = this.context;
    const recently = clock.monotonic() - DEFAULT_MAX_AGE_MS;
    // Any reading since the last poll will do, unless it could be the one that stops the workload.
    const maySleep = (!isActive(object) || spec.cooldownPeriod === 0) && canSleep(spec, replicas);
    // After a pause, an outage or another replica's term, the last poll is long ago.
    const oldest = maySleep ? recently : recently - spec.pollingInterval * 1000;
    const arrivedAfter = Math.max(memory.polledAt ?? recently, oldest);
    // Nor could it wake the workload, which is above any idle count.
    const followsHpa = !maySleep && replicas > (spec.idleReplicaCount ?? 0);
    const outcomes = await Promise.all(
      triggers.map((trigger) =>
        outcomeOf(trigger, (binding) =>
          readings.cache.poll(binding, {
            arrivedAfter,
            followsHpa,
            begunAfter: memory.notifications.begunAfter(binding),
          }),
        ),
      ),
    );
    memory.polledAt = clock.monotonic();
    return outcomes;
  }

  #followPushes(object: ScaledObject, { triggers }: Definition<ScaledObjectSpec>, memory: Memory): void {
    const { source, readings } = this.context;
    const key = keyOf(object);
    memory.notifications.follow(this.context, triggers, () => {
      if (!memory.isSettledActive) this.#enqueue(key);
    });
    memory.pushes.follow(readings.backends, triggers, () => {
      if (!isActive(source.store(SCALED_OBJECT).byKey(key) as ScaledObject | undefined)) this.#enqueue(key);
    });
  }
}
