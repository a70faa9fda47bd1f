// One object during one run. Every write on its behalf goes through here, and rests on the version that
// the decision was made from.
import { messageOf } from "../../../scalers/contract/index.js";
import { type KubeClient, METADATA_ONLY, type RequestOptions } from "../../kube/client.js";
import { hasStatus } from "../../kube/errors.js";
import type { Store } from "../../kube/store.js";
import { EXTERNAL_METRIC, type Kind, pathOf, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import { KEDA_FINALIZER } from "../../resources/names.js";
import { keyOf, type Condition, type Manifest, type OwnerReference } from "../../resources/object.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import { conditionOf } from "../../plans/conditions.js";
import { ownerReferenceTo } from "../../plans/inherited.js";
import type { Event, Status } from "../../plans/step.js";
import { WRITE_BLOCKED, withWriteBlocked } from "../../plans/write-blocked.js";
import type { EventRecorder } from "./events.js";
import { type Gateway, postponed, type WriteGate, type Write } from "./gateway.js";
import { type LastStatusWrite, OwnPatches } from "./own-patches.js";
import { DETAILS_AFTER_MS, isWorthWriting } from "./status-pace.js";
import { isReportable, type WriteFailures } from "./write-failures.js";
import { WriteTracker } from "./write-tracker.js";

export { isRefusal, isReportable } from "./write-failures.js";

const KINDS_WITH_CONDITIONS = [EXTERNAL_METRIC, SCALED_JOB, SCALED_OBJECT].map(({ kind }) => kind);

export interface Tools {
  gateway: Gateway;
  events: EventRecorder;
  telemetry: Telemetry;
}

/** What is remembered of an object's writes from run to run. */
export interface WriteMemory {
  lastStatusWrite: LastStatusWrite;
  failures: WriteFailures;
}

/** Changes with anything that a user means by the object, and not with its status. */
export function intentOf(object: Manifest | undefined): string {
  const { uid, generation, deletionTimestamp, labels, annotations } = object?.metadata ?? {};
  return JSON.stringify([uid, generation, deletionTimestamp, labels, annotations]);
}

export class ObjectWriter<S extends Status = Status> {
  readonly #gate: WriteGate;
  readonly #fields;
  readonly tracker: WriteTracker;
  /** The `what` of each write of this run, for the dry run's report. */
  readonly actions: string[] = [];
  /** The status that this run arrived at, written or not. */
  decided: S | undefined;
  #confirmed = false;
  readonly #own: OwnPatches<S>;

  constructor(
    readonly kind: Kind,
    object: Manifest<S>,
    store: Store<Manifest>,
    { lastStatusWrite, failures }: WriteMemory,
    private readonly term: WriteGate,
    private readonly tools: Tools,
  ) {
    const edited = (): boolean => intentOf(store.byKey(keyOf(object))) !== intentOf(object);
    this.#gate = {
      signal: term.signal,
      whyClosed: () => term.whyClosed() ?? (edited() ? "the object has changed" : undefined),
    };
    const event = ({ type, reason, message }: Event): void => this.event(type, reason, message);
    const { clock } = tools.telemetry;
    this.#own = new OwnPatches(kind, object, {
      store,
      lastStatusWrite,
      clock,
      event,
      send: (what, write) => this.#send(what, write),
    });
    this.#fields = { kind: kind.kind, namespace: this.namespace, name: this.name };
    this.tracker = new WriteTracker(
      failures,
      { fields: this.#fields, event, onWait: () => void this.#showBlocked(this.tracker.condition) },
      tools.telemetry,
    );
  }

  /** Follows this run's own writes. */
  get object(): Manifest<S> {
    return this.#own.object;
  }

  get namespace(): string {
    return this.object.metadata.namespace ?? "";
  }

  get name(): string {
    return this.object.metadata.name;
  }

  get ownerReference(): OwnerReference {
    return ownerReferenceTo(this.kind, this.object);
  }

  /** Many of the namespace's calls wait already. A run that joins them does not poll meanwhile. */
  get isCrowded(): boolean {
    return this.tools.gateway.isCrowded(this.namespace);
  }

  read<T>(call: (client: KubeClient, options: RequestOptions) => Promise<T>): Promise<T> {
    return this.tools.gateway.read(
      this.term,
      this.namespace,
      call,
      this.tracker.onSlow("read from the API server"),
    );
  }

  /**
   * Writes to a workload, an HPA or a Job. `what` completes "would …" and "cannot …". A write that fails or waits
   * reaches the log, an Event and status, and one that keeps failing is sent less and less often.
   */
  async write<T>(what: string, write: Write): Promise<T | undefined> {
    const { gateway, telemetry } = this.tools;
    await this.#confirm();
    const result = await this.#send<T>(what, write);
    this.actions.push(what);
    // A warning, because the same one comes with every poll and repeated warnings are thinned out.
    if (gateway.dryRun) telemetry.log.warn(this.#fields, `dry run: would ${what}`);
    else telemetry.log.info({ ...this.#fields, action: what }, "wrote to the cluster");
    return result;
  }

  /** Asks the API server what it would say to a write. Nothing is stored, and the answer is the caller's to report. */
  async ask(what: string, write: Write): Promise<void> {
    await this.tools.gateway.write(
      this.#gate,
      { ...write, query: { ...write.query, dryRun: "All" } },
      this.tracker.onSlow(what),
    );
  }

  /** Deletes exactly the object that was seen, and not a successor of the same name. Says whether it did. */
  async delete(
    what: string,
    kind: Kind,
    { metadata }: Manifest,
    propagationPolicy = "Background",
  ): Promise<boolean> {
    const path = pathOf(kind, metadata.namespace, metadata.name);
    const body = { propagationPolicy, preconditions: { uid: metadata.uid } };
    return (await this.write(what, { method: "DELETE", path, body }).catch(unlessGone)) !== undefined;
  }

  event(type: Event["type"], reason: string, message: string): void {
    this.tools.events.record(this.term, this.kind, this.object, { type, reason, message });
  }

  /** Records a refused write as an Event, and passes the error on. */
  reporting(reason: string): (error: unknown) => never {
    return (error) => {
      if (!isReportable(error)) throw error;
      this.tracker.claim(error);
      this.event("Warning", reason, messageOf(error));
      throw error;
    };
  }

  /** Whether it differs from the present status in more than details, such as a value or a time. */
  changesState(status: S): boolean {
    return isWorthWriting(this.#own.status, status, 0);
  }

  /** Whether the present status says the same, but for the time of its readings. */
  hasStatus(status: S): boolean {
    return !isWorthWriting(this.#own.status, status, DETAILS_AFTER_MS);
  }

  /** The run has arrived at the status that the object has. */
  keepStatus(): void {
    this.decided = this.#own.status;
  }

  /** WriteBlocked is added or kept here. Only `end` takes it off, when the run's writes have been tried. */
  setStatus(status: S): Promise<void> {
    this.decided = status;
    return this.#own.setStatus((present) =>
      withWriteBlocked(status, this.tracker.condition ?? conditionOf(present, WRITE_BLOCKED)),
    );
  }

  /** Brings WriteBlocked and Events up to date. `isComplete` is false after a run that threw. */
  async end(isComplete: boolean): Promise<void> {
    const isConclusive = isComplete && !this.tracker.wasLate;
    this.tracker.end(isConclusive);
    const blocked = this.tracker.condition;
    if (blocked || (isConclusive && conditionOf(this.object.status, WRITE_BLOCKED)))
      await this.#showBlocked(blocked);
    await this.#own.settled;
  }

  /** Never rejects: the tracker has reported a failure, and the next run writes status again. */
  async #showBlocked(blocked: Condition | undefined): Promise<void> {
    if (!KINDS_WITH_CONDITIONS.includes(this.kind.kind)) return;
    await this.#own.setStatus((present) => withWriteBlocked(present ?? ({} as S), blocked)).catch(() => {});
  }

  get hasFinalizer(): boolean {
    return this.object.metadata.finalizers?.includes(KEDA_FINALIZER) ?? false;
  }

  /** It has KEDA's name, so that either operator can finish what the other began. */
  async setFinalizer(wanted: boolean): Promise<void> {
    if (this.hasFinalizer === wanted) return;
    const others = this.object.metadata.finalizers?.filter((name) => name !== KEDA_FINALIZER) ?? [];
    const value = wanted ? [...others, KEDA_FINALIZER] : others;
    await this.#own.setFinalizers(`${wanted ? "add" : "remove"} the finalizer`, value).catch(unlessGone);
  }

  /** A lagging watch must not get a Job deleted for an old template, or a workload stopped for an old pause. */
  async #confirm(): Promise<void> {
    if (this.#confirmed) return;
    await this.#own.settled;
    const live = await this.read((client, options) =>
      client.find<Manifest>(pathOf(this.kind, this.object.metadata.namespace, this.name), {
        ...options,
        accept: METADATA_ONLY,
      }),
    );
    if (live?.metadata.resourceVersion !== this.object.metadata.resourceVersion)
      throw postponed("the watch is behind");
    this.#confirmed = true;
  }

  #send<T>(what: string, write: Write): Promise<T | undefined> {
    return this.tracker.track(what, write, (onSlow) =>
      this.tools.gateway.write<T>(this.#gate, write, onSlow),
    );
  }
}

export function unlessGone(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
}
