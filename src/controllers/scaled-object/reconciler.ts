// Gathers what a ScaledObject's step sees, and makes the writes that it asks for. The decisions are in plans/.
import { messageOf } from "../../../scalers/contract/index.js";
import { targetWaitOf } from "../../resources/target-wait.js";
import { scaledObjectKind } from "../../rules/definition-kinds.js";
import type { Definition } from "../../catalog/definition.js";
import { conditionOf } from "../../plans/conditions.js";
import { changeOfScale } from "../../plans/history.js";
import { keeping } from "../../plans/quota/member.js";
import { canSleep } from "../../plans/scaled-object/activation.js";
import { mayHaveMarks } from "../../plans/scaled-object/busy-pods.js";
import { hasDrifted, settlementOf } from "../../plans/scaled-object/hpa-drift.js";
import { phaseOf, stepScaledObject } from "../../plans/scaled-object/step.js";
import type { Observed, State, Write } from "../../plans/scaled-object/types.js";
import { isAnyActive } from "../../plans/trigger-status.js";
import { DEFAULT_MAX_AGE_MS } from "../../readings/cache.js";
import { type Outcome, outcomeOf } from "../../readings/outcome.js";
import { busyPodsMetric } from "../../resources/annotations.js";
import { SCALED_OBJECT } from "../../resources/kinds.js";
import { keyOf } from "../../resources/object.js";
import { targetKeyOf } from "../../resources/scale-target.js";
import type { ScaledObject, ScaledObjectSpec, ScaledObjectStatus } from "../../resources/scaled-object.js";
import type { Context } from "../context.js";
import { Notifications } from "../notifications.js";
import { Membership } from "../quota/membership.js";
import type { Reconciler } from "../runtime/controller.js";
import { isRefusal, isReportable } from "../runtime/object-writer.js";
import { changesState, saysTheSame } from "../runtime/status-pace.js";
import { scheduleFor, untilReadOrEdge, WAIT_FOR_SCHEDULES_MS } from "../schedules.js";
import { readBusyPods, unmarkPodsOf } from "./busy-pods.js";
import { LastStep } from "./last-step.js";
import { FRESH_MS } from "./named-metric.js";
import { measure, readRequests, sizeOf } from "./quota.js";
import { type Targets, UNREADABLE } from "./targets.js";
import { listPods, type PodListing, readCompleted } from "./workers.js";
import { makeWrite, type Run, type Writer } from "./writes.js";

const isActive = (object: ScaledObject | undefined): boolean =>
  conditionOf(object?.status, "Active")?.status === "True";

/** What the step should see if it can go on without a write that has failed. */
function withoutWrite(observed: Observed, { action }: Write, error: unknown): Observed | undefined {
  if (observed.object.metadata.deletionTimestamp)
    return observed.target && isRefusal(error)
      ? { ...observed, target: undefined, busyPods: undefined }
      : undefined;
  if (action === "markPods" && isReportable(error))
    return { ...observed, busyPods: { error: messageOf(error) } };
  const isOfHpa = action === "applyHpa" || action === "deleteHpa";
  return isOfHpa && isReportable(error) ? { ...observed, hpaFailure: messageOf(error) } : undefined;
}

const SLOW_BUSY_METRIC_MS = 1_000;
const AFTER_HPA_SYNC_MS = 5_000;

/**
 * An edit of the HPA makes its controller sync at once, from the count as it was, and its write may come after the
 * one to zero. That is put right soon, and not a whole polling interval later.
 */
const racesWithHpa = (writes: readonly Write[], wasApplied: boolean): boolean =>
  (wasApplied || writes.some(({ action }) => action === "applyHpa")) &&
  writes.some((write) => write.action === "scale" && write.to === 0);

export class ScaledObjectReconciler implements Reconciler<ScaledObjectStatus> {
  /** What schedules and quotas imposed in the last step. */
  limits = "";
  #state: State = {};
  #polledAt: number | undefined;
  /** The `targetKey` under which its count is remembered. */
  #workload = "";
  /** The last run found it active, and none is under way. The HPA then scales it, so a notification can wait. */
  #isSettledActive = false;
  #lastStep: LastStep | undefined;
  #pods: PodListing | undefined;
  readonly #notifications = new Notifications();
  readonly #membership: Membership;

  constructor(
    private readonly context: Context,
    private readonly targets: Targets,
  ) {
    this.#membership = new Membership(context);
  }

  release(): void {
    this.#notifications.close();
    this.targets.counts.release(this.#workload);
    this.#membership.leave();
  }

  async reconcile(writer: Writer): Promise<number | undefined> {
    const { object, namespace, name } = writer;
    this.#isSettledActive = false;
    const definition = await this.context.readings.catalog.find(scaledObjectKind, namespace, name);
    if (!definition) return undefined;
    const phase = phaseOf({ object, definition });
    if (this.#workload !== targetKeyOf(object)) {
      this.targets.counts.release(this.#workload);
      this.#workload = targetKeyOf(object);
    }
    const { scale, ...found } = await this.targets.find(writer, phase.spec);
    const observed: Observed = { object, definition, ...found };

    const isUsable = found.target !== undefined && !found.refusal;
    const former = isUsable || phase.name === "deleted" ? this.targets.formerlyMarked(object) : undefined;
    if (former) await unmarkPodsOf(this.context, writer, former);

    if (phase.name === "polled" && found.target && isUsable) {
      this.#followStreams(object, phase.definition);
      const { target } = found;
      const wait = targetWaitOf(object);
      // At the same moment as the backlog, since their sum is what has arrived.
      const completed =
        wait?.completed && target.replicas > 0
          ? readCompleted(this.context, namespace, wait.completed)
          : undefined;
      const read = await this.#poll({ writer, scale }, phase.definition, target.replicas);
      if (read === "unseen") return WAIT_FOR_SCHEDULES_MS;
      Object.assign(observed, read, { streamedActive: read.outcomes && this.#notifications.streamedActive });
      if (wait && read.outcomes) {
        const at = { replicas: target.replicas, now: this.context.clock.monotonic() };
        this.#pods = await listPods(writer, this.#pods, at, scale, () =>
          this.targets.confirm(writer, target),
        );
        observed.workers = { pods: this.#pods.pods, ...(await completed) };
      }
    } else {
      this.#notifications.close();
      const schedule = await scheduleFor(this.context, writer);
      if (schedule === "unseen") observed.areSchedulesUnseen = true;
      else observed.schedule = schedule;
      // In a pause the marks stay as they are, unless the annotation has gone.
      if (scale && isUsable && mayHaveMarks(object) && (phase.name === "deleted" || !busyPodsMetric(object)))
        observed.busyPods = await readBusyPods(this.context, writer, scale, undefined);
    }
    const run = { writer, scale, polledAt: this.#polledAt ?? 0 };
    const nextMs = await (this.#membership.isNeeded(writer)
      ? this.#stepUnderQuota(run, observed, phase.name !== "deleted" && isUsable)
      : this.#step(run, observed));
    // Only now, so that a run that fails on the way does not lose the activity.
    if (observed.streamedActive) this.#notifications.streamedActive = false;
    this.#isSettledActive = isActive(writer.object);
    return observed.outcomes ? this.#notifications.settle(observed.outcomes, nextMs) : nextMs;
  }

  /** Reads the triggers, the schedules and the busy pods. */
  async #poll(
    { writer, scale }: Omit<Run, "polledAt">,
    definition: Definition<ScaledObjectSpec>,
    replicas: number,
  ): Promise<Pick<Observed, "outcomes" | "schedule" | "busyPods"> | "unseen"> {
    const { context } = this;
    const { object } = writer;
    const readTriggers = (): ReturnType<typeof untilReadOrEdge> =>
      untilReadOrEdge(context, writer, this.#readTriggers(object, definition, replicas), this);
    const read = await readTriggers();
    if (read === "unseen" || !scale || !mayHaveMarks(object)) return read;
    // A wake must not wait for the busy metric. At zero no pod is busy, and from an idle count a wake removes none.
    if (replicas === 0) return { ...read, busyPods: { pods: [], series: [] } };
    const isAtIdleCount = replicas === definition.spec.idleReplicaCount && !read.schedule?.windows.length;
    if (isAtIdleCount && isAnyActive(read.outcomes ?? []) && !definition.formula) return read;

    const begunAt = context.clock.monotonic();
    const busyPods = await readBusyPods(context, writer, scale, busyPodsMetric(object));
    // Work may have arrived while a slow busy metric was read.
    const isOutdated = context.clock.monotonic() - begunAt > SLOW_BUSY_METRIC_MS;
    const latest =
      isOutdated && read.outcomes && canSleep(definition.spec, replicas) ? await readTriggers() : read;
    return latest === "unseen" ? latest : { ...latest, busyPods };
  }

  async #stepUnderQuota(run: Run, observed: Observed, reportsNeeds: boolean): Promise<number | undefined> {
    const { context } = this;
    const { writer } = run;
    const membership = this.#membership;
    // If the ScaledObject was refused, its workload belongs to another autoscaler.
    const target = observed.refusal ? undefined : observed.target;
    const hpas = this.targets.ownedHpas.get(writer.object.metadata.uid ?? "");
    // With no HPA either, as after a pause, only its quotas remember how large a workload is that was not read.
    const isUnread = !target && (!observed.refusal || observed.refusal.reason === UNREADABLE);
    const remembered =
      isUnread && hpas.length === 0 ? context.quotas.lastCountOf(SCALED_OBJECT, writer.object) : undefined;
    const size = sizeOf(target?.replicas ?? remembered, hpas);
    const quota = await membership.take(writer, {
      ...size,
      requests: () => readRequests(context, writer, target),
      isUnchanged: !run.scale,
    });
    if (!reportsNeeds) membership.report(keeping(size.has, size.holds));
    const nextMs = await this.#step(run, { ...observed, quota });
    return membership.giveBack(async () => remembered ?? measure(context, writer, target), nextMs);
  }

  async #step(run: Run, observed: Observed, wasRewritten = false): Promise<number | undefined> {
    const before = this.#state;
    const time = { now: this.context.clusterTime(), monotonic: this.context.clock.monotonic() };
    if (this.#lastStep?.stillHolds(observed, time.monotonic)) return this.#lastStep.nextMs;
    const { state, writes, nextMs, isTimeless, needs } = stepScaledObject(before, observed, time);
    if (needs) this.#membership.report(needs);
    const isDone = (write: Write): boolean =>
      write.action === "setStatus" && saysTheSame(run.writer.status, write.status);
    this.#lastStep =
      isTimeless && writes.every(isDone) ? new LastStep(observed, time.monotonic, nextMs) : undefined;
    const isNews = (write: Write): boolean =>
      write.action !== "setStatus" || changesState(run.writer.status, write.status);
    if (!run.scale && observed.target && writes.some(isNews))
      run.scale = await this.targets.confirm(run.writer, observed.target);
    this.#state = state;
    for (const write of writes) {
      // The next poll must not have to wait for the watch to echo this write.
      if (write.action === "scale") this.targets.counts.forget(this.#workload);
      try {
        const stored = await makeWrite(run, write);
        if (stored && write.action === "applyHpa") {
          const settledHpa = settlementOf(write.desired, stored);
          if (!wasRewritten && hasDrifted(stored, write.desired)) {
            // A policy has changed the HPA, and the remaining writes assume the one that was sent.
            this.#state = { ...before, settledHpa };
            return this.#step(run, { ...observed, hpa: stored }, true);
          }
          this.#state = { ...this.#state, settledHpa };
        }
        if (write.action === "scale")
          this.context.history.record(
            SCALED_OBJECT,
            observed.object,
            changeOfScale(write, observed.outcomes ?? [], this.context.clusterTime()),
          );
      } catch (error) {
        const changed = withoutWrite(observed, write, error);
        if (!changed) throw error;
        this.#state = before;
        return this.#step(run, changed, wasRewritten);
      }
    }
    return racesWithHpa(writes, wasRewritten) ? Math.min(nextMs ?? Infinity, AFTER_HPA_SYNC_MS) : nextMs;
  }

  async #readTriggers(
    object: ScaledObject,
    { spec, triggers }: Definition<ScaledObjectSpec>,
    replicas: number,
  ): Promise<Outcome[]> {
    const { readings, clock } = this.context;
    const recently = clock.monotonic() - DEFAULT_MAX_AGE_MS;
    // Any reading since the last poll will do, unless it could stop the workload or take another's share of a quota.
    const maySleep = (!isActive(object) || spec.cooldownPeriod === 0) && canSleep(spec, replicas);
    // After a pause, an outage or another replica's term, the last poll is long ago.
    const oldest = maySleep || this.#membership.isMember ? recently : recently - spec.pollingInterval * 1000;
    // A target wait measures rates between polls, so it takes readings of its own.
    const isMeasuring = targetWaitOf(object) !== undefined;
    const arrivedAfter = isMeasuring
      ? clock.monotonic() - FRESH_MS
      : Math.max(this.#polledAt ?? recently, oldest);
    // Nor could it wake the workload, which is above any idle count.
    const followsHpa =
      !isMeasuring && !this.#membership.isMember && !maySleep && replicas > (spec.idleReplicaCount ?? 0);
    const outcomes = await Promise.all(
      triggers.map((trigger) =>
        outcomeOf(trigger, (binding) =>
          readings.cache.poll(binding, {
            arrivedAfter,
            followsHpa,
            begunAfter: this.#notifications.begunAfter(binding),
          }),
        ),
      ),
    );
    this.#polledAt = clock.monotonic();
    return outcomes;
  }

  #followStreams(object: ScaledObject, { triggers }: Definition<ScaledObjectSpec>): void {
    const key = keyOf(object);
    const onChange = (): void => {
      // A backend that gives the targets may have changed one, which matters most while it is active.
      if (!this.#isSettledActive || triggers.some(({ binding }) => binding?.scaler.backendNamesMetrics))
        this.context.manager.enqueue(SCALED_OBJECT, key);
    };
    this.#notifications.follow(this.context, triggers, onChange, () => {
      if (!isActive(this.context.source.store(SCALED_OBJECT).byKey(key) as ScaledObject | undefined))
        this.context.manager.enqueue(SCALED_OBJECT, key);
    });
  }
}
