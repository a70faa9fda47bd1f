// Holds only the Secrets, ConfigMaps and workloads that a definition refers to. A metadata-only watch says
// when to fetch one again, so the cluster's other Secrets cost no memory.
import { messageOf, MetricError, misconfigured } from "../../scalers/contract/index.js";
import { type ByteBudget, sizeOfReferenced } from "../base/byte-budget.js";
import { backoffMs, type Clock, sleep } from "../base/clock.js";
import { FairQueue } from "../base/fair-queue.js";
import type { Cluster } from "../kube/cluster.js";
import type { Discovery } from "../kube/discovery.js";
import { hasStatus } from "../kube/errors.js";
import type { ListWatch } from "../kube/list-watch.js";
import { LAST_APPLIED } from "../resources/annotations.js";
import { type Kind, pathOf, resourceName } from "../resources/kinds.js";
import { keyOf, type KubeObject, objectKey, specVersionOf } from "../resources/object.js";
import { describeReference, type Reference, referenceKey } from "./source.js";

interface Held {
  reference: Reference;
  namespace: string;
  outcome: Promise<KubeObject | undefined>;
  /** What `outcome` stands for; a refetch that finds the same changes nothing. */
  version?: string;
  fetched: boolean;
  isFetching?: boolean;
  /** Aborted when the object may have changed since its last fetch began. */
  changed: AbortController;
  watch?: ListWatch<unknown>;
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
  readonly #watched = new Map<string, Required<Pick<Held, "watch" | "siblings">>>();
  readonly #queue = new FairQueue({ slots: CONCURRENT_FETCHES });

  constructor(
    private readonly cluster: Cluster,
    private readonly discovery: Discovery,
    private readonly clock: Clock,
    private readonly watchesPerNamespace: (kind: Kind) => boolean,
    private readonly onChange: (key: string) => void,
    private readonly budget: ByteBudget,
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
      changed: new AbortController(),
      revoke: (error) => this.#fail(held, error),
    };
    this.#held.set(key, held);
    const first = this.#refresh(held, 0);
    void this.#keepFresh(held, first);
    return (held.outcome = first.then(() => held.outcome));
  }

  forget(key: string): void {
    const held = this.#held.get(key);
    if (!held) return;
    this.#held.delete(key);
    this.budget.release(held);
    held.changed.abort();
    const name = objectKey(held.reference.namespace, held.reference.name);
    held.siblings?.get(name)?.delete(held);
    if (held.siblings?.get(name)?.size === 0) held.siblings.delete(name);
  }

  #isHeld(held: Held): boolean {
    return this.#held.get(referenceKey(held.reference)) === held;
  }

  async #keepFresh(held: Held, first: Promise<number | undefined>): Promise<void> {
    const { clock, cluster } = this;
    // A narrow role may allow `get` on an object, and no watch.
    const needsPolls = (): boolean => !held.fetched || (!held.watch?.current && cluster.reachable);
    let [retryMs, failures, pacedUntil] = [await first, 0, -Infinity];
    while (this.#isHeld(held)) {
      const now = clock.monotonic();
      pacedUntil = Math.max(pacedUntil, now) + BETWEEN_FETCHES_MS;
      const restMs = pacedUntil - now - UNPACED_FETCHES * BETWEEN_FETCHES_MS;
      if (restMs > 0) await sleep(clock, restMs, cluster.stopped);
      const { signal } = held.changed;
      do await sleep(clock, retryMs ?? POLL_MS, signal);
      while (!signal.aborted && retryMs === undefined && !needsPolls());
      failures = retryMs === undefined ? 0 : failures + 1;
      if (this.#isHeld(held)) retryMs = await this.#refresh(held, failures);
    }
  }

  /** After a failure, resolves to the time until the next attempt. */
  async #refresh(held: Held, failures: number): Promise<number | undefined> {
    held.changed = new AbortController();
    held.isFetching = true;
    try {
      const object = await this.#queue.run(held.namespace, () => this.#get(held));
      if (this.#isHeld(held)) this.budget.keep(held, sizeOfReferenced(object));
      held.fetched = true;
      this.#settle(held, object ? specVersionOf(object) : "absent", Promise.resolve(object));
      return undefined;
    } catch (error) {
      const hasNoRoom = error instanceof MetricError && error.code === "RESOURCE_EXHAUSTED";
      // Through an outage the last copy stays good.
      if (!held.fetched || hasNoRoom || hasStatus(error, 403)) this.#fail(held, error);
      return hasNoRoom ? POLL_MS : backoffMs(failures + 1, 500, 8_000);
    } finally {
      held.isFetching = false;
    }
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
    const { watch, siblings } = this.#watched.get(watchKey) ?? this.#startWatch(kind, namespace);
    this.#watched.set(watchKey, { watch, siblings });
    const name = objectKey(held.reference.namespace, held.reference.name);
    held.siblings = siblings.set(name, (siblings.get(name) ?? new Set<Held>()).add(held));
    held.watch = watch;
  }

  #startWatch(kind: Kind, namespace: string | undefined): Required<Pick<Held, "watch" | "siblings">> {
    const siblings = new Map<string, Set<Held>>();
    const watch = this.cluster.watch(
      { kind, namespace, changesOnly: true },
      {
        project: (object) => object,
        // Anything may have changed while no watch was open.
        onList: () => siblings.forEach((group) => group.forEach(({ changed }) => changed.abort())),
        onEvent: (object, deleted) => {
          for (const { isFetching, version, changed } of siblings.get(keyOf(object)) ?? [])
            if (deleted || isFetching || version !== specVersionOf(object)) changed.abort();
        },
      },
    );
    return { watch, siblings };
  }
}
