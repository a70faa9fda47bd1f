// Runs one kind's reconciler over its objects, for as long as a term of leadership lasts.
import type { Counter } from "prom-client";
import { messageOf } from "../../../scalers/contract/index.js";
import { hasStatus } from "../../kube/errors.js";
import type { Informer } from "../../kube/informer.js";
import type { Kind } from "../../resources/kinds.js";
import { keyOf, type KubeObject, type Manifest } from "../../resources/object.js";
import { isHeld, type Permit } from "./gateway.js";
import type { Status } from "./status-pace.js";
import { intentOf, type LastStatusWrite, Subject, type Tools } from "./subject.js";
import { WorkQueue } from "./work-queue.js";

type View = Pick<Informer<KubeObject>, "current" | "problem">;

export interface Reconciler<S extends Status = Status, Memory = unknown> {
  kind: Kind;
  /** Nothing is decided or written while one of these, or the kind's own watch, is not current. */
  views?: readonly View[];
  /** Memory is only a cache: losing it may cost a read or a write, and never changes a decision for the worse. */
  remember(): Memory;
  /** Stops whatever the memory keeps running, when the object or the term ends. */
  release?(memory: Memory): void;
  /** Resolves to the time until the next poll, or to `undefined` to wait for a change. */
  reconcile(subject: Subject<S>, memory: Memory): Promise<number | undefined>;
  /** Lets other events start a run. */
  connect?(enqueue: (key: string) => void): void;
}

interface Remembered {
  memory: unknown;
  lastStatusWrite: LastStatusWrite;
}

const WAIT_FOR_WATCH_MS = 1_000;
/** Between the first runs of a term, so that thousands of objects do not poll in one burst. */
const STAGGER_MS = 3;

export class Controller {
  readonly #remembered = new Map<string, Remembered>();
  #queue: WorkQueue | undefined;

  constructor(
    readonly reconciler: Reconciler,
    private readonly objects: Informer<Manifest>,
    private readonly tools: Tools,
    private readonly runs: Counter<"kind" | "result">,
  ) {
    reconciler.connect?.((key) => this.#queue?.add(key));
    objects.onChange((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#forget(keyOf(before));
      if (after && intentOf(before) !== intentOf(after)) this.#queue?.add(keyOf(after));
    });
  }

  start(term: Permit): void {
    const queue = new WorkQueue(
      this.tools.telemetry.clock,
      (key) => this.#run(key, term),
      (key, error) => this.#report(key, error),
    );
    this.#queue = queue;
    this.objects.values().forEach((object, position) => queue.add(keyOf(object), position * STAGGER_MS));
  }

  async stop(): Promise<void> {
    const stopping = this.#queue?.stop();
    this.#queue = undefined;
    for (const { memory } of this.#remembered.values()) this.reconciler.release?.(memory);
    await stopping;
  }

  /** Runs now, and lets details into status at once: someone has just changed a Secret, and is watching. */
  refresh(key: string): void {
    const remembered = this.#remembered.get(key);
    if (remembered) remembered.lastStatusWrite.at = -Infinity;
    this.#queue?.add(key);
  }

  #forget(key: string): void {
    const remembered = this.#remembered.get(key);
    if (remembered) this.reconciler.release?.(remembered.memory);
    this.#remembered.delete(key);
  }

  /** A watch that the namespace's objects need, and that is down. */
  #blindSpot(namespace: string | undefined): View | undefined {
    return [this.objects, ...(this.reconciler.views ?? [])].find((view) => !view.current(namespace));
  }

  /** No status can be worked out without the watch, so an Event says what to mend. */
  #explainWait(object: Manifest, term: Permit): void {
    const { namespace } = object.metadata;
    const problem = this.#blindSpot(namespace)?.problem(namespace);
    if (problem?.kind !== "forbidden") return;
    const event = { type: "Warning", reason: "WatchForbidden", message: problem.message } as const;
    this.tools.events.record(term, this.reconciler.kind, object, event);
  }

  async #run(key: string, term: Permit): Promise<number | undefined> {
    const object = this.objects.byKey(key) as Manifest<Status> | undefined;
    if (!object) return undefined;
    const objection = (): string | undefined =>
      term.objection() ?? (this.#blindSpot(object.metadata.namespace) && "a watch is down");
    if (objection() !== undefined) {
      this.#explainWait(object, term);
      return WAIT_FOR_WATCH_MS;
    }

    const { kind } = this.reconciler;
    const remembered = this.#remembered.get(key) ?? {
      memory: this.reconciler.remember(),
      lastStatusWrite: { at: this.tools.telemetry.clock.monotonic() },
    };
    this.#remembered.set(key, remembered);
    const permit = { signal: term.signal, objection };
    const subject = new Subject(kind, object, this.objects, remembered.lastStatusWrite, permit, this.tools);
    try {
      const nextMs = await this.reconciler.reconcile(subject, remembered.memory);
      this.runs.labels(kind.kind, "done").inc();
      return nextMs;
    } finally {
      // The run may have started something after the release.
      if (!this.#queue || this.#remembered.get(key) !== remembered)
        this.reconciler.release?.(remembered.memory);
    }
  }

  #report(key: string, error: unknown): void {
    const { kind } = this.reconciler.kind;
    const routine = isHeld(error) || hasStatus(error, 409) || !this.objects.byKey(key);
    this.runs.labels(kind, routine ? "retried" : "failed").inc();
    // In an outage every object fails alike, so leaving the name out lets the log show it once.
    const object = hasStatus(error, 0, 429, 503) && !routine ? undefined : key;
    this.tools.telemetry.log[routine ? "debug" : "warn"](
      { kind, object, cause: messageOf(error) },
      "a run failed, and will be tried again",
    );
  }
}
