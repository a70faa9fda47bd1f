// Holds only the Secrets, ConfigMaps and workloads that a definition refers to. A metadata-only watch says
// when to fetch one again, so the cluster's other Secrets cost no memory.
import { messageOf, MetricError, misconfigured } from "../../scalers/contract/index.js";
import { backoffMs, type Cancel, type Clock, sleep } from "../base/clock.js";
import { FairQueue } from "../base/fair-queue.js";
import type { Cluster } from "../kube/cluster.js";
import type { Discovery } from "../kube/discovery.js";
import { hasStatus } from "../kube/errors.js";
import type { ListWatch } from "../kube/list-watch.js";
import { LAST_APPLIED } from "../resources/annotations.js";
import { type Kind, pathOf, resourceName } from "../resources/kinds.js";
import { keyOf, type KubeObject, objectKey, specVersionOf } from "../resources/object.js";
import type { CredentialBudget } from "./credential-budget.js";
import { describeReference, type Reference, referenceKey } from "./source.js";

interface Held {
  reference: Reference;
  namespace: string;
  outcome: Promise<KubeObject | undefined>;
  /** What `outcome` stands for; a refetch that finds the same changes nothing. */
  version?: string;
  fetched: boolean;
  failures: number;
  /** It rests after a fetch, once it is ahead of its pace. */
  state: "idle" | "fetching" | "resting";
  /** When its fetches so far would have ended, had each waited for its turn. */
  pacedUntil: number;
  /** It may have changed meanwhile. */
  again: boolean;
  cancelTimer?: Cancel;
  /** The objects that the same watch covers. */
  siblings?: Map<string, Set<Held>>;
  revoke(error: MetricError): void;
}

const CONCURRENT_FETCHES = 32;
// Each change resolves every definition that uses the object, so one that changes all the time is paced.
const BETWEEN_FETCHES_MS = 250;
const UNPACED_FETCHES = 8;
/** For an object that no watch covers, or that there was no room for. */
const POLL_MS = 30_000;

function withoutUnused(object: KubeObject & { status?: unknown; binaryData?: unknown }): KubeObject {
  delete object.metadata.annotations?.[LAST_APPLIED];
  object.metadata.managedFields = object.status = object.binaryData = undefined;
  return object;
}

export class ReferencedObjects {
  readonly #held = new Map<string, Held>();
  readonly #watched = new Map<string, Map<string, Set<Held>>>();
  readonly #queue = new FairQueue({ slots: CONCURRENT_FETCHES });

  constructor(
    private readonly cluster: Cluster,
    private readonly discovery: Discovery,
    private readonly clock: Clock,
    private readonly watchesPerNamespace: (kind: Kind) => boolean,
    private readonly onChange: (key: string) => void,
    private readonly budget: CredentialBudget,
  ) {
    cluster.stopped.addEventListener("abort", () =>
      [...this.#held.keys()].forEach((key) => this.forget(key)),
    );
  }

  fetch(reference: Reference): Promise<KubeObject | undefined> {
    const key = referenceKey(reference);
    const known = this.#held.get(key);
    if (known) return known.outcome;
    const held: Held = {
      reference,
      namespace: reference.namespace ?? "",
      outcome: Promise.resolve(undefined),
      fetched: false,
      failures: 0,
      state: "idle",
      pacedUntil: -Infinity,
      again: false,
      revoke: (error) => {
        this.#fail(held, error);
        if (held.state === "idle") this.#refreshIn(held, POLL_MS);
      },
    };
    this.#held.set(key, held);
    return (held.outcome = this.#refresh(held).then(() => held.outcome));
  }

  forget(key: string): void {
    const held = this.#held.get(key);
    if (!held) return;
    this.#held.delete(key);
    this.budget.release(held);
    held.cancelTimer?.();
    const name = objectKey(held.reference.namespace, held.reference.name);
    held.siblings?.get(name)?.delete(held);
    if (held.siblings?.get(name)?.size === 0) held.siblings.delete(name);
  }

  #isHeld(held: Held): boolean {
    return this.#held.get(referenceKey(held.reference)) === held;
  }

  #refreshIn(held: Held, ms: number): void {
    held.cancelTimer?.();
    held.cancelTimer = this.clock.after(ms, () => void this.#refresh(held));
  }

  async #refresh(held: Held): Promise<void> {
    held.again = held.state !== "idle";
    if (held.again) return;
    held.state = "fetching";
    held.cancelTimer?.();
    let retryMs: number | undefined;
    try {
      const object = await this.#queue.run(held.namespace, () => this.#get(held));
      if (this.#isHeld(held)) this.budget.hold(held, object);
      held.fetched = true;
      held.failures = 0;
      this.#settle(held, object ? specVersionOf(object) : "absent", Promise.resolve(object));
    } catch (error) {
      const hasNoRoom = error instanceof MetricError && error.code === "RESOURCE_EXHAUSTED";
      retryMs = hasNoRoom ? POLL_MS : backoffMs(++held.failures, 500, 8_000);
      // Through an outage the last copy stays good.
      if (!held.fetched || hasNoRoom || hasStatus(error, 403)) this.#fail(held, error);
    }
    if (!this.#isHeld(held)) return;
    held.state = "resting";
    const now = this.clock.monotonic();
    held.pacedUntil = Math.max(held.pacedUntil, now) + BETWEEN_FETCHES_MS;
    const restMs = Math.max(held.pacedUntil - now - UNPACED_FETCHES * BETWEEN_FETCHES_MS, 0);
    held.cancelTimer = this.clock.after(restMs, () => {
      held.state = "idle";
      if (held.again) void this.#refresh(held);
      else if (retryMs !== undefined || !held.fetched) this.#refreshIn(held, (retryMs ?? POLL_MS) - restMs);
    });
  }

  #fail(held: Held, error: unknown): void {
    const message = `cannot get ${describeReference(held.reference)}: ${messageOf(error)}`;
    const code = error instanceof MetricError ? error.code : "UNAVAILABLE";
    const failure = hasStatus(error, 400, 403, 404) ? misconfigured(message) : new MetricError(code, message);
    held.fetched = false;
    this.budget.release(held);
    this.#settle(held, message, Promise.reject(failure));
  }

  #settle(held: Held, version: string, outcome: Held["outcome"]): void {
    outcome.catch(() => {});
    const before = held.version;
    if (before === version) return;
    held.version = version;
    held.outcome = outcome;
    if (before !== undefined && this.#isHeld(held)) this.onChange(referenceKey(held.reference));
  }

  async #get(held: Held): Promise<KubeObject | undefined> {
    const { client, stopped: signal } = this.cluster;
    const { namespace, name } = held.reference;
    const kind = await this.discovery.kindOf(held.reference);
    if (this.#isHeld(held)) this.#watch(kind, held);
    const object = await client.find<KubeObject>(pathOf(kind, namespace, name), { signal });
    return object && withoutUnused(object);
  }

  #watch(kind: Kind, held: Held): void {
    const namespace = this.watchesPerNamespace(kind) ? held.reference.namespace : undefined;
    const watchKey = objectKey(namespace, resourceName(kind));
    const siblings = this.#watched.get(watchKey) ?? new Map<string, Set<Held>>();
    const name = objectKey(held.reference.namespace, held.reference.name);
    held.siblings = siblings.set(name, (siblings.get(name) ?? new Set<Held>()).add(held));
    if (this.#watched.has(watchKey)) return;

    this.#watched.set(watchKey, siblings);
    const refreshAll = (): void =>
      siblings.forEach((group) => group.forEach((each) => void this.#refresh(each)));
    const watch = this.cluster.watch(
      { kind, namespace, changesOnly: true },
      {
        project: (object) => object,
        // Anything may have changed while no watch was open.
        onList: refreshAll,
        onEvent: (object, deleted) => {
          for (const each of siblings.get(keyOf(object)) ?? []) {
            if (deleted || each.state === "fetching" || each.version !== specVersionOf(object))
              void this.#refresh(each);
          }
        },
      },
    );
    void this.#pollWhileUnwatched(watch, refreshAll);
  }

  /** A narrow role may allow `get` on an object, and no watch. */
  async #pollWhileUnwatched(watch: ListWatch<unknown>, refreshAll: () => void): Promise<void> {
    const { stopped } = this.cluster;
    while (!stopped.aborted) {
      await sleep(this.clock, POLL_MS, stopped);
      if (!watch.current && this.cluster.reachable) refreshAll();
    }
  }
}
