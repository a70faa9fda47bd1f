// The ObjectWriter that reconcilers get. Each write rests on the version of the object that it was decided from.
import { rfc3339 } from "../../base/clock.js";
import type { KubeClient, RequestOptions } from "../../kube/client.js";
import { hasStatus } from "../../kube/errors.js";
import type { Store } from "../../kube/store.js";
import {
  condition,
  conditionOf,
  STATUS_BLOCKED,
  transitionEvents,
  withCondition,
  WRITE_BLOCKED,
} from "../../plans/conditions.js";
import type { Event, Status } from "../../plans/step.js";
import { withTroubleSince } from "../../plans/trouble.js";
import { EXTERNAL_METRIC, type Kind, pathOf, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import { KEDA_FINALIZER } from "../../resources/names.js";
import { type Condition, keyOf, type Manifest } from "../../resources/object.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import type { EventRecorder } from "./events.js";
import {
  type Gateway,
  type OnSlow,
  Postponed,
  SLOW_MS,
  TooLate,
  type Write,
  type WriteGate,
} from "./gateway.js";
import { confirmVersion, type ObjectWriter } from "./object-writer.js";
import { isWorthWriting } from "./status-pace.js";
import { isFailure, isReportable, nextFailure, type WriteFailure } from "./write-failures.js";

/** The key of the status write. Its failure fails the run, and cannot be shown in status. */
const STATUS = "status";
/** A failure that lasts longer is left to the polls, since each run costs a read. */
const EARLY_RETRIES = 4;
const KINDS_WITH_CONDITIONS = [EXTERNAL_METRIC, SCALED_JOB, SCALED_OBJECT].map(({ kind }) => kind);

export interface Tools {
  gateway: Gateway;
  events: EventRecorder;
  telemetry: Telemetry;
  onStatusWritten?(kind: Kind, object: Manifest<Status>, before: Status | undefined): void;
}

/** What is remembered of an object's writes from run to run. */
export interface WriteMemory {
  statusWrittenAt: number;
  /** The last status that was sent, if the API server did not store all of it, as under KEDA's CRDs. */
  pruned?: { resourceVersion?: string; status: Status };
  /** By the write's method and path, the oldest first. */
  failures: Map<string, WriteFailure>;
}

/** Changes with anything that a user means by the object, and not with its status. */
export function intentOf(object: Manifest | undefined): string {
  const { uid, generation, deletionTimestamp, labels, annotations } = object?.metadata ?? {};
  return JSON.stringify([uid, generation, deletionTimestamp, labels, annotations]);
}

export class GuardedWriter<S extends Status = Status> implements ObjectWriter<S> {
  readonly namespace: string;
  readonly name: string;
  readonly startedAt: number;
  /** The `what` of each write of this run, for the dry run's report. */
  readonly actions: string[] = [];
  /** The status that this run arrived at, written or not. */
  decided: S | undefined;
  readonly #gate: WriteGate;
  readonly #fields;
  #confirmed: Promise<void> | undefined;
  /** The keys of this run's writes. One that it gave up unsent says nothing of whether it would have worked. */
  #wanted: Set<string> | undefined = new Set([STATUS]);
  /** A long wait counts until the run ends, so that a series of slow writes does not switch it on and off. */
  #wait: Condition | undefined;
  /**
   * Settles after the last patch to the object. Patches queue, since WriteBlocked can be written in the middle of a
   * run.
   */
  #patches: Promise<unknown> = Promise.resolve();

  constructor(
    readonly kind: Kind,
    public object: Manifest<S>,
    private readonly store: Store<Manifest>,
    private readonly memory: WriteMemory,
    private readonly term: WriteGate,
    private readonly tools: Tools,
  ) {
    this.namespace = object.metadata.namespace ?? "";
    this.name = object.metadata.name;
    this.startedAt = tools.telemetry.clock.monotonic();
    const edited = (): boolean => intentOf(store.byKey(keyOf(object))) !== intentOf(object);
    this.#gate = {
      signal: term.signal,
      whyClosed: () => term.whyClosed() ?? (edited() ? "the object has changed" : undefined),
    };
    this.#fields = { kind: kind.kind, namespace: this.namespace, name: this.name };
  }

  get status(): S | undefined {
    const { pruned } = this.memory;
    const { metadata, status } = this.object;
    return pruned && pruned.resourceVersion === metadata.resourceVersion ? (pruned.status as S) : status;
  }

  read<T>(call: (client: KubeClient, options: RequestOptions) => Promise<T>): Promise<T> {
    return this.tools.gateway.read(this.term, this.namespace, call, this.#onSlow("read from the API server"));
  }

  async write<T>(what: string, write: Write): Promise<T | undefined> {
    // The API server stores nothing of these.
    if (write.query?.dryRun) return this.#send(what, write);
    const { gateway, telemetry } = this.tools;
    // A lagging watch must not get a Job deleted for an old template, or a workload stopped for an old pause.
    await (this.#confirmed ??= this.#patches.then(() => confirmVersion(this))).catch((error: unknown) => {
      // The run may go on without this write, and its next one asks again.
      this.#confirmed = undefined;
      throw error;
    });
    let result: T | undefined;
    try {
      result = await this.#send<T>(what, write);
    } catch (error) {
      if (hasStatus(error, 404) && (write.method === "PATCH" || write.method === "DELETE")) return undefined;
      throw error;
    }
    this.actions.push(what);
    // A warning, because the same one comes with every poll and repeated warnings are thinned out.
    if (gateway.dryRun) telemetry.log.warn(this.#fields, `dry run: would ${what}`);
    else telemetry.log.info({ ...this.#fields, action: what }, "wrote to the cluster");
    return result;
  }

  event(type: Event["type"], reason: string, message: string): void {
    this.tools.events.record(this.term, this.kind, this.object, { type, reason, message });
  }

  /** WriteBlocked is added or kept here. Only `end` takes it off, when the run's writes have been tried. */
  setStatus(status: S): Promise<void> {
    this.decided = status;
    return this.#updateStatus((present) =>
      withCondition(status, WRITE_BLOCKED, this.#blocked ?? conditionOf(present, WRITE_BLOCKED)),
    );
  }

  async setFinalizer(wanted: boolean): Promise<void> {
    const { finalizers = [] } = this.object.metadata;
    if (finalizers.includes(KEDA_FINALIZER) === wanted) return;
    const value = wanted
      ? [...finalizers, KEDA_FINALIZER]
      : finalizers.filter((name) => name !== KEDA_FINALIZER);
    const what = `${wanted ? "add" : "remove"} the finalizer`;
    await this.#inOrder(() => this.#patch(what, "/metadata/finalizers", value)).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  /** Brings WriteBlocked up to date, and resolves to when to run again at the latest. A run that threw is not complete. */
  async end(isComplete: boolean): Promise<number> {
    const { failures } = this.memory;
    const wanted = isComplete && this.#wanted;
    for (const key of failures.keys()) if (wanted && !wanted.has(key)) failures.delete(key);
    if (this.#blocked || (wanted && conditionOf(this.object.status, WRITE_BLOCKED)))
      await this.#showBlocked();
    await this.#patches;
    const retries = this.#failures
      .filter(({ count }) => count <= EARLY_RETRIES)
      .map(({ retryAt }) => retryAt);
    // The notice of a wait that is over comes off in the next run, which must not be a long poll away.
    return Math.min(...retries, this.#wait ? this.startedAt + SLOW_MS : Infinity);
  }

  get #failures(): WriteFailure[] {
    return [...this.memory.failures].filter(([key]) => key !== STATUS).map(([, failure]) => failure);
  }

  get #blocked(): Condition | undefined {
    return this.#failures.find(({ condition }) => condition)?.condition ?? this.#wait;
  }

  /** Never rejects: a failure has been reported, and the next run writes status again. */
  async #showBlocked(): Promise<void> {
    if (!KINDS_WITH_CONDITIONS.includes(this.kind.kind)) return;
    const blocked = this.#blocked;
    await this.#updateStatus((present) => withCondition(present ?? ({} as S), WRITE_BLOCKED, blocked)).catch(
      () => {},
    );
  }

  #updateStatus(update: (present: S | undefined) => S): Promise<void> {
    return this.#inOrder(async () => {
      const { clock } = this.tools.telemetry;
      const before = this.object.status;
      const decided = update(this.status);
      if (!isWorthWriting(this.status, decided, clock.monotonic() - this.memory.statusWrittenAt)) return;

      const status = withTroubleSince(this.status, decided, rfc3339(this.tools.gateway.client.now()));
      await this.#patch("write status", "/status", status);
      const { metadata, status: stored } = this.object;
      this.memory.statusWrittenAt = clock.monotonic();
      this.memory.pruned = isWorthWriting(stored, status, Infinity)
        ? { resourceVersion: metadata.resourceVersion, status }
        : undefined;
      this.tools.onStatusWritten?.(this.kind, this.object, before);
      for (const { type, reason, message } of transitionEvents(this.kind.kind, before, status))
        this.event(type, reason, message);
    });
  }

  #inOrder(patch: () => Promise<void>): Promise<void> {
    const done = this.#patches.then(patch);
    this.#patches = done.catch(() => {});
    return done;
  }

  async #patch(what: string, path: string, value: unknown): Promise<void> {
    const { namespace, name, resourceVersion } = this.object.metadata;
    const stored = await this.#send<Manifest<S>>(what, {
      method: "PATCH",
      path: pathOf(this.kind, namespace, name, path === "/status" ? "status" : undefined),
      contentType: "application/json-patch+json",
      body: [
        { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion },
        { op: "add", path, value },
      ],
    });
    if (!stored) return;
    const { finalizers, resourceVersion: newVersion } = stored.metadata;
    const metadata = { ...this.object.metadata, finalizers, resourceVersion: newVersion };
    this.object = { ...this.object, metadata, status: stored.status };
    // The next run should not have to wait for the watch to echo this write.
    // The store may have let go of a large spec since the run began, and must not get it back.
    const kept = this.store.byKey(keyOf(stored));
    if (kept?.metadata.resourceVersion === resourceVersion && kept?.tooLarge === this.object.tooLarge)
      this.store.put(this.object);
  }

  /** While the write is backing off, rejects with its last error and sends nothing. */
  async #send<T>(what: string, write: Write): Promise<T | undefined> {
    const { clock, log } = this.tools.telemetry;
    const { failures } = this.memory;
    const isStatus = write.path.endsWith(`/${this.name}/status`);
    const key = isStatus ? STATUS : `${write.method} ${write.path} ${JSON.stringify(write.query)}`;
    this.#wanted?.add(key);
    const last = failures.get(key);
    if (last && clock.monotonic() < last.retryAt) throw last.error;
    try {
      const result = await this.tools.gateway.write<T>(this.#gate, write, this.#onSlow(what, isStatus));
      failures.delete(key);
      return result;
    } catch (error) {
      if (error instanceof TooLate && !write.isOptional) this.#wanted = undefined;
      if (isFailure(error, write)) {
        const failure = nextFailure(last, what, error, clock.monotonic());
        failures.set(key, failure);
        log.warn(
          { ...this.#fields, action: what, cause: error.message },
          "a write failed, and will be tried again",
        );
        const { reason = "", message } = failure.condition ?? {};
        if (write.failureReason && isReportable(error))
          this.event("Warning", write.failureReason, error.message);
        else if (message) this.event("Warning", isStatus ? STATUS_BLOCKED : reason, message);
      } else if (!(error instanceof Postponed)) failures.delete(key);
      throw error;
    }
  }

  #onSlow(what: string, isStatus = false): OnSlow {
    return (cause) => {
      const message = `waiting to ${what}: ${cause}`;
      this.tools.telemetry.log.warn(
        { ...this.#fields, action: what, cause },
        "a call to the API server is waiting",
      );
      this.event("Warning", isStatus ? STATUS_BLOCKED : "WriteWaiting", message);
      if (isStatus) return;
      this.#wait = condition(WRITE_BLOCKED, true, "WriteWaiting", message);
      void this.#showBlocked();
    };
  }
}
