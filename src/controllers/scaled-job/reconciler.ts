// Gathers what a ScaledJob's step sees, and makes the writes that it asks for.
import { messageOf } from "../../../scalers/contract/index.js";
import { scaledJobKind } from "../../rules/definition-kinds.js";
import type { Definition } from "../../catalog/definition.js";
import type { Trigger } from "../../catalog/trigger.js";
import { isOverQuota } from "../../kube/errors.js";
import { startOfBatch } from "../../plans/history.js";
import { OLDEST_READING_MS } from "../../plans/scaled-job/batch.js";
import type { JobSnapshot } from "../../plans/scaled-job/jobs.js";
import { needsOf } from "../../plans/scaled-job/quota.js";
import {
  concludeScaledJob,
  isPolled,
  type JobPlan,
  type Results,
  SOON_MS,
  type State,
  stepScaledJob,
} from "../../plans/scaled-job/step.js";
import { type Outcome, outcomeOf, whileAsleep } from "../../readings/outcome.js";
import { SCALED_JOB } from "../../resources/kinds.js";
import { keyOf, type KubeObject } from "../../resources/object.js";
import type { ScaledJobSpec, ScaledJobStatus } from "../../resources/scaled-job.js";
import type { Change } from "../../resources/scaling-history.js";
import type { Context } from "../context.js";
import { Notifications } from "../notifications.js";
import { Membership } from "../quota/membership.js";
import type { Reconciler } from "../runtime/controller.js";
import { TooLate } from "../runtime/gateway.js";
import { isReportable, type ObjectWriter } from "../runtime/object-writer.js";
import { untilReadOrEdge, WAIT_FOR_SCHEDULES_MS } from "../schedules.js";
import type { JobWatcher } from "./job-watcher.js";
import { createJobs, rollOut, tidyUp } from "./job-writes.js";
import { type EarlierRequests, measure, workloadOf } from "./quota.js";
import { checkTemplate } from "./template-check.js";

type ScaledJobWriter = ObjectWriter<ScaledJobStatus>;

/** A reading is taken only if it leaves a second in which to act on it. */
const USABLE_FOR_MS = OLDEST_READING_MS - 1_000;
/** A batch that goes on for longer is recorded in parts. */
const LONGEST_BATCH_MS = 60_000;

export class ScaledJobReconciler implements Reconciler<ScaledJobStatus> {
  /** What schedules and quotas imposed in the last step. */
  limits = "";
  #state: State = {};
  #polledAt = -Infinity;
  /** When a Job was last created or deleted. A reading begun before then may count its work twice. */
  #wroteAt = -Infinity;
  /** The batch under way, which is one entry in the history however many runs it takes. */
  #batch: { of: KubeObject; change: Change } | undefined;
  readonly #notifications = new Notifications();
  readonly #membership: Membership;
  readonly #earlierRequests: EarlierRequests = new Map();

  constructor(
    private readonly context: Context,
    private readonly watcher: JobWatcher,
  ) {
    this.#membership = new Membership(context);
  }

  release(): void {
    this.#membership.leave();
    this.#notifications.close();
    this.#recordBatch();
  }

  #recordBatch(): void {
    if (this.#batch) this.context.history.record(SCALED_JOB, this.#batch.of, this.#batch.change);
    this.#batch = undefined;
  }

  async reconcile(writer: ScaledJobWriter): Promise<number | undefined> {
    const { object, namespace, name } = writer;
    if (object.metadata.deletionTimestamp) return void (await writer.setFinalizer(false));
    const definition = await this.context.readings.catalog.find(scaledJobKind, namespace, name);
    if (!definition) return undefined;
    const listening = isPolled(object, definition) ? definition.triggers : [];
    this.#notifications.follow(this.context, listening, () =>
      this.context.manager.enqueue(SCALED_JOB, keyOf(object)),
    );
    // Counted before the triggers are read. A Job that ends in between then counts with its work done, which
    // starts one Job too few until the next poll; the other order would start one too many.
    const snapshot = this.watcher.snapshot(object);
    const reading = isPolled(object, definition)
      ? this.#readTriggers(definition, snapshot)
      : Promise.resolve([]);
    const read = await untilReadOrEdge(this.context, writer, reading, this);
    if (read === "unseen") return WAIT_FOR_SCHEDULES_MS;
    const { outcomes: asRead = [], schedule } = read;
    const outcomes = snapshot.jobs.every(({ finished }) => finished) ? asRead.map(whileAsleep) : asRead;
    if (read.outcomes) this.#polledAt = this.context.clock.monotonic();
    const podsProblem = this.watcher.pods.problem(namespace)?.message;
    const membership = this.#membership;
    const quota = membership.isNeeded(writer)
      ? await membership.take(writer, workloadOf(writer, definition, snapshot, this.#earlierRequests))
      : undefined;
    const observed = { object, definition, snapshot, outcomes, podsProblem, schedule, quota };
    const time = { now: this.context.clusterTime(), monotonic: this.context.clock.monotonic() };
    if (quota && read.outcomes)
      membership.report(needsOf(isPolled(object, definition) ? definition : undefined, observed, time));

    const plan = stepScaledJob(this.#state, observed, time, !read.outcomes);
    this.#state = plan.state;
    const onCreated = (): void => {
      // Not the spec, which may be large, and which an outage would keep here for as long as it lasts.
      const of = { metadata: object.metadata };
      this.#batch ??= { of, change: startOfBatch(observed, plan.create?.count ?? 0, time) };
      this.#batch.change.to++;
    };
    const results =
      definition.problem === undefined
        ? await this.#write(writer, definition.spec, plan, time.now, onCreated)
        : {};
    const batchMs = time.now - Date.parse(this.#batch?.change.time ?? "");
    if (!results.isUnfinished || batchMs > LONGEST_BATCH_MS) this.#recordBatch();
    if (!read.outcomes) {
      // The poll itself is still due. The rest of a large floor need not wait for it either.
      if (results.isUnfinished) this.limits = "";
      return 0;
    }

    const afterWrites = writer.object === object ? observed : { ...observed, object: writer.object };
    const closing = concludeScaledJob(this.#state, afterWrites, results, time);
    this.#state = closing.state;
    await writer.setStatus(closing.status);
    let { nextMs } = closing;
    if (await tidyUp(writer, closing)) nextMs = Math.min(nextMs ?? Infinity, SOON_MS);
    if (quota) nextMs = await membership.giveBack(() => measure(writer), nextMs);
    return this.#notifications.settle(outcomes, nextMs);
  }

  async #readTriggers(
    { triggers }: Definition<ScaledJobSpec>,
    { changedAt }: JobSnapshot,
  ): Promise<Outcome[]> {
    const { readings, clock } = this.context;
    const begunAfter = Math.max(this.#wroteAt, changedAt);
    const usableSince = (): number => Math.max(this.#polledAt, clock.monotonic() - USABLE_FOR_MS);
    const read = (trigger: Trigger): Promise<Outcome> =>
      outcomeOf(trigger, (binding) =>
        readings.cache.poll(binding, {
          arrivedAfter: usableSince(),
          begunAfter: Math.max(begunAfter, this.#notifications.begunAfter(binding) ?? -Infinity),
        }),
      );
    const first = await Promise.all(triggers.map(read));
    // A quick trigger's reading ages while a slow one is read.
    return Promise.all(
      first.map(async (outcome) =>
        outcome.reading && outcome.reading.arrivedAt < usableSince() ? read(outcome.trigger) : outcome,
      ),
    );
  }

  async #write(
    writer: ScaledJobWriter,
    spec: ScaledJobSpec,
    { status, isStatusRequired, replace, create, checksTemplate }: JobPlan,
    now: number,
    onCreated: () => void,
  ): Promise<Results> {
    const results: Results = {};
    try {
      if (status) await writer.setStatus(status);
    } catch (error) {
      if (isStatusRequired || !isReportable(error)) throw error;
    }
    try {
      if (replace.length > 0) results.replaced = await rollOut(writer, spec, replace, now);
      if (create) Object.assign(results, await createJobs(writer, spec, create, onCreated));
    } catch (error) {
      if (!isReportable(error)) throw error;
      results.refusal = { message: messageOf(error), isOverQuota: isOverQuota(error) };
    } finally {
      if (replace.length > 0 || create) this.#wroteAt = this.context.clock.monotonic();
    }
    // Jobs and polls come first, and the refusal of a Job has said more than the check would.
    if (checksTemplate && !results.isUnfinished && results.refusal?.isOverQuota !== false)
      results.templateCheck = await checkTemplate(writer, spec).catch((error: unknown) => {
        if (!(error instanceof TooLate)) throw error;
        return undefined;
      });
    return results;
  }
}
