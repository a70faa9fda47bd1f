// Gathers what a ScaledJob's step sees, and makes the writes that it asks for.
import { messageOf } from "../../../scalers/contract/index.js";
import { scaledJobKind } from "../../rules/definition-kinds.js";
import type { Definition } from "../../catalog/definition.js";
import type { Trigger } from "../../catalog/trigger.js";
import { isOverQuota } from "../../kube/errors.js";
import { startOfBatch } from "../../plans/history.js";
import { OLDEST_READING_MS } from "../../plans/scaled-job/batch.js";
import type { JobSnapshot } from "../../plans/scaled-job/jobs.js";
import { CREATE_FAILED } from "../../plans/scaled-job/status.js";
import {
  concludeScaledJob,
  followFloor,
  isPolled,
  type JobWrite,
  type Results,
  SOON_MS,
  type State,
  stepScaledJob,
} from "../../plans/scaled-job/step.js";
import type { Time } from "../../plans/step.js";
import { type Outcome, outcomeOf } from "../../readings/outcome.js";
import { SCALED_JOB } from "../../resources/kinds.js";
import { keyOf } from "../../resources/object.js";
import type { ScaledJobSpec, ScaledJobStatus } from "../../resources/scaled-job.js";
import type { Change } from "../../resources/scaling-history.js";
import type { Context } from "../context.js";
import { Notifications } from "../notifications.js";
import type { Reconciler } from "../runtime/controller.js";
import { isReportable, type ObjectWriter } from "../runtime/object-writer.js";
import { untilReadOrEdge, WAIT_FOR_SCHEDULES_MS } from "../schedules.js";
import { JobWatcher } from "./job-watcher.js";
import { createJobs, rollOut, tidyUp } from "./job-writes.js";
import { checkTemplate } from "./template-check.js";

interface Memory {
  state: State;
  polledAt: number;
  /** When a Job was last created or deleted. A reading begun before then may count its work twice. */
  wroteAt: number;
  notifications: Notifications;
  /** The batch under way, which is one entry in the history however many runs it takes. */
  batch?: Change;
  /** What schedules imposed in the last step. */
  limits: string;
}

type ScaledJobWriter = ObjectWriter<ScaledJobStatus>;

/** A reading is taken only if it leaves a second in which to act on it. */
const USABLE_FOR_MS = OLDEST_READING_MS - 1_000;
/** A batch that goes on for longer is recorded in parts. */
const LONGEST_BATCH_MS = 60_000;

export class ScaledJobReconciler implements Reconciler<ScaledJobStatus, Memory> {
  readonly kind = SCALED_JOB;
  readonly watches;
  readonly jobs;
  readonly #watcher: JobWatcher;
  #enqueue: (key: string) => void = () => {};

  constructor(private readonly context: Context) {
    const { cluster, namespaces, source, clock } = context;
    this.#watcher = new JobWatcher(cluster, namespaces, source.store(SCALED_JOB), clock);
    this.jobs = this.#watcher.jobs;
    this.watches = [this.jobs];
  }

  remember(): Memory {
    return {
      state: {},
      polledAt: -Infinity,
      wroteAt: -Infinity,
      notifications: new Notifications(),
      limits: "",
    };
  }

  release({ notifications }: Memory): void {
    notifications.close();
  }

  connect(enqueue: (key: string) => void): void {
    this.#enqueue = enqueue;
  }

  async reconcile(writer: ScaledJobWriter, memory: Memory): Promise<number | undefined> {
    const { object, namespace, name } = writer;
    if (object.metadata.deletionTimestamp) return void (await writer.setFinalizer(false));
    const definition = await this.context.readings.catalog.find(scaledJobKind, namespace, name);
    if (!definition) return undefined;
    const key = keyOf(object);
    const listening = isPolled(object, definition) ? definition.triggers : [];
    memory.notifications.follow(this.context, listening, () => this.#enqueue(key));
    // Counted before the triggers are read. A Job that ends in between then counts with its work done, which
    // starts one Job too few until the next poll; the other order would start one too many.
    const snapshot = this.#watcher.snapshot(object);
    const reading = isPolled(object, definition)
      ? this.#readTriggers(definition, snapshot, memory)
      : Promise.resolve([]);
    const read = await untilReadOrEdge(this.context, writer, reading, memory);
    if (read === "unseen") return WAIT_FOR_SCHEDULES_MS;
    const { outcomes = [], schedule } = read;
    if (read.outcomes) memory.polledAt = this.context.clock.monotonic();
    const podsProblem = this.#watcher.pods.problem(namespace)?.message;
    const seen = { object, definition, snapshot, outcomes, podsProblem, schedule };
    const time = this.#time();

    const step = (read.outcomes ? stepScaledJob : followFloor)(memory.state, seen, time);
    memory.state = step.state;
    const onCreated = (planned: number): void =>
      void (memory.batch ??= startOfBatch(seen, planned, time)).to++;
    const results =
      definition.problem === undefined
        ? await this.#write(writer, definition.spec, step.writes, memory, onCreated)
        : {};
    if (
      memory.batch &&
      (!results.isUnfinished || time.now - Date.parse(memory.batch.time) > LONGEST_BATCH_MS)
    ) {
      this.context.history.record(this.kind, object, memory.batch);
      memory.batch = undefined;
    }
    if (!read.outcomes) {
      // The poll itself is still due. The rest of a large floor need not wait for it either.
      if (results.isUnfinished) memory.limits = "";
      return 0;
    }

    const afterWrites = writer.object === object ? seen : { ...seen, object: writer.object };
    const closing = concludeScaledJob(memory.state, afterWrites, results, time);
    memory.state = closing.state;
    let { nextMs } = closing;
    for (const write of closing.writes) {
      if (write.action === "setStatus") await writer.setStatus(write.status);
      else if (await tidyUp(writer, write)) nextMs = Math.min(nextMs ?? Infinity, SOON_MS);
    }
    return memory.notifications.settle(outcomes, nextMs);
  }

  #time(): Time {
    return { now: this.context.clusterTime(), monotonic: this.context.clock.monotonic() };
  }

  async #readTriggers(
    { triggers }: Definition<ScaledJobSpec>,
    { changedAt }: JobSnapshot,
    memory: Memory,
  ): Promise<Outcome[]> {
    const { readings, clock } = this.context;
    const begunAfter = Math.max(memory.wroteAt, changedAt);
    const usableSince = (): number => Math.max(memory.polledAt, clock.monotonic() - USABLE_FOR_MS);
    const read = (trigger: Trigger): Promise<Outcome> =>
      outcomeOf(trigger, (binding) =>
        readings.cache.poll(binding, {
          arrivedAfter: usableSince(),
          begunAfter: Math.max(begunAfter, memory.notifications.begunAfter(binding) ?? -Infinity),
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
    writes: readonly JobWrite[],
    memory: Memory,
    onCreated: (planned: number) => void,
  ): Promise<Results> {
    const results: Results = {};
    for (const write of writes) {
      if (write.action === "setStatus") {
        await writer.setStatus(write.status).catch((error: unknown) => {
          if (write.isRequired || !isReportable(error)) throw error;
        });
      } else if (write.action === "checkTemplate") {
        // Jobs and polls come first, and the refusal of a Job has said more than the check would.
        if (!results.isUnfinished && !writer.isCrowded && results.refusal?.isOverQuota !== false)
          results.templateCheck = await checkTemplate(writer, spec);
      } else if (!results.refusal) {
        try {
          if (write.action === "rollOut") results.replaced = await rollOut(writer, spec, write.jobs);
          else
            Object.assign(
              results,
              await createJobs(writer, spec, write, () => onCreated(write.count)).catch(
                writer.reporting(CREATE_FAILED),
              ),
            );
        } catch (error) {
          if (!isReportable(error)) throw error;
          results.refusal = { message: messageOf(error), isOverQuota: isOverQuota(error) };
        } finally {
          memory.wroteAt = this.context.clock.monotonic();
        }
      }
    }
    return results;
  }
}
