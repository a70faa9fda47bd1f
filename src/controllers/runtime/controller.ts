// Runs a reconciler for each object of one kind, for as long as a term of leadership lasts.
import type { Counter } from "prom-client";
import { messageOf } from "../../../scalers/contract/index.js";
import { addTo } from "../../base/counts.js";
import { hasStatus } from "../../kube/errors.js";
import type { Informer } from "../../kube/informer.js";
import type { Kind } from "../../resources/kinds.js";
import { keyOf, type KubeObject, type Manifest } from "../../resources/object.js";
import { Postponed, type WriteGate } from "./gateway.js";
import type { Status } from "../../plans/step.js";
import { GuardedWriter, intentOf, type Tools, type WriteMemory } from "./guarded-writer.js";
import type { ObjectWriter } from "./object-writer.js";
import { WorkQueue } from "./work-queue.js";
import type { WriteFailure } from "./write-failures.js";

type Watch = Pick<Informer<KubeObject>, "current" | "problem">;

/** Runs one object. Its fields are only a cache: losing them may cost a read or a write, but never harms a decision. */
export interface Reconciler<S extends Status = Status> {
  /** Resolves to the time until the next poll, or to `undefined` to wait for a change. */
  reconcile(writer: ObjectWriter<S>): Promise<number | undefined>;
  /** Stops whatever it keeps running, when the object or the term ends. */
  release?(): void;
}

export interface Controlled {
  kind: Kind;
  objects: Informer<Manifest>;
  /** Nothing is decided or written while one of these, or `objects`, is not current. */
  watches?: readonly Watch[];
  reconcilerFor(key: string): Reconciler;
  onRun?(run: GuardedWriter): void;
}

/** The gate of one term of leadership. It is asked before each run, and at the last moment before each write. */
type GateFor = (kind: Kind, namespace: string | undefined) => WriteGate;

const WAIT_FOR_GATE_MS = 1_000;
/** Between the first runs of a term, so that thousands of objects do not poll in one burst. */
const STAGGER_MS = 3;

/** Every namespace's first object, then every second one, so that a large namespace delays no other's first poll. */
function inTurns(objects: readonly Manifest[]): Manifest[] {
  const counts = new Map<string, number>();
  return objects
    .map((object) => ({ object, turn: addTo(counts, object.metadata.namespace ?? "", 1) }))
    .sort((a, b) => a.turn - b.turn)
    .map(({ object }) => object);
}

export class Controller {
  readonly #remembered = new Map<string, WriteMemory & { reconciler: Reconciler }>();
  #queue: WorkQueue | undefined;

  constructor(
    private readonly controlled: Controlled,
    private readonly tools: Tools,
    private readonly runs: Counter<"kind" | "result">,
  ) {
    controlled.objects.onChange((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#forget(keyOf(before));
      if (!after || intentOf(before) === intentOf(after)) return;
      const remembered = this.#remembered.get(keyOf(after));
      // After an edit, every write is worth trying at once.
      if (remembered) remembered.failures = new Map();
      this.enqueue(keyOf(after));
    });
  }

  start(gateFor: GateFor): void {
    const queue = new WorkQueue(
      this.tools.telemetry.clock,
      (key) => this.#run(key, gateFor),
      (key, error) => this.#report(key, error),
    );
    this.#queue = queue;
    inTurns(this.controlled.objects.values()).forEach((object, position) =>
      queue.add(keyOf(object), position * STAGGER_MS),
    );
  }

  async stop(): Promise<void> {
    const stopping = this.#queue?.stop();
    this.#queue = undefined;
    for (const { reconciler } of this.#remembered.values()) reconciler.release?.();
    await stopping;
  }

  enqueue(key: string): void {
    this.#queue?.add(key);
  }

  /** Runs now, and lets details into status at once: someone has just changed a Secret, and is watching. */
  refresh(key: string): void {
    const remembered = this.#remembered.get(key);
    if (remembered) remembered.statusWrittenAt = -Infinity;
    this.enqueue(key);
  }

  #forget(key: string): void {
    this.#remembered.get(key)?.reconciler.release?.();
    this.#remembered.delete(key);
  }

  /** A watch that the namespace's objects need, and that is down. */
  #downWatch(namespace: string | undefined): Watch | undefined {
    return [this.controlled.objects, ...(this.controlled.watches ?? [])].find(
      (watch) => !watch.current(namespace),
    );
  }

  async #run(key: string, gateFor: GateFor): Promise<number | undefined> {
    const { kind, objects } = this.controlled;
    const object = objects.byKey(key) as Manifest<Status> | undefined;
    if (!object) return undefined;
    const { namespace } = object.metadata;
    const term = gateFor(kind, namespace);
    if (term.whyClosed() !== undefined) {
      // Someone else may be running the object, so its push streams have no use.
      this.#remembered.get(key)?.reconciler.release?.();
      return WAIT_FOR_GATE_MS;
    }
    const down = this.#downWatch(namespace);
    if (down) {
      // No status can be worked out without the watch, so an Event says what to mend.
      const { kind: problem, message = "" } = down.problem(namespace) ?? {};
      if (problem === "forbidden")
        this.tools.events.record(term, kind, object, { type: "Warning", reason: "WatchForbidden", message });
      return WAIT_FOR_GATE_MS;
    }

    const remembered = this.#remembered.get(key) ?? {
      reconciler: this.controlled.reconcilerFor(key),
      statusWrittenAt: this.tools.telemetry.clock.monotonic(),
      failures: new Map<string, WriteFailure>(),
    };
    this.#remembered.set(key, remembered);
    const gate: WriteGate = {
      signal: term.signal,
      whyClosed: () => term.whyClosed() ?? (this.#downWatch(namespace) && "a watch is down"),
    };
    const writer = new GuardedWriter(kind, object, objects, remembered, gate, this.tools);
    try {
      const nextMs = await remembered.reconciler.reconcile(writer);
      const soonerMs = (await writer.end(true)) - writer.startedAt;
      this.controlled.onRun?.(writer);
      this.runs.labels(kind.kind, "done").inc();
      return soonerMs < (nextMs ?? Infinity) ? soonerMs : nextMs;
    } catch (error) {
      await writer.end(false);
      throw error;
    } finally {
      // The run may have started something after the release.
      if (!this.#queue || this.#remembered.get(key) !== remembered) remembered.reconciler.release?.();
    }
  }

  #report(key: string, error: unknown): void {
    const { kind } = this.controlled.kind;
    const routine =
      error instanceof Postponed || hasStatus(error, 409) || !this.controlled.objects.byKey(key);
    this.runs.labels(kind, routine ? "retried" : "failed").inc();
    // In an outage every object fails alike, so leaving the name out lets the log show it once.
    const object = hasStatus(error, 0, 429, 503) && !routine ? undefined : key;
    const isLogged = [...(this.#remembered.get(key)?.failures.values() ?? [])].some(
      (failure) => failure.error === error,
    );
    this.tools.telemetry.log[routine || isLogged ? "debug" : "warn"](
      { kind, object, cause: messageOf(error) },
      "a run failed, and will be tried again",
    );
  }
}
