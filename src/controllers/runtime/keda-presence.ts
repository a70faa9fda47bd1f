// Follows the cluster's Leases, to know which KEDA operators run. A Lease is looked into when its holder changes, and
// an operator's again as it is renewed. Namespaces have their own queues, so a tenant cannot hide a real KEDA.
import { LRUCache } from "lru-cache";
import { messageOf } from "../../../scalers/contract/index.js";
import { sleep } from "../../base/clock.js";
import { FairQueue } from "../../base/fair-queue.js";
import type { Cluster } from "../../kube/cluster.js";
import type { Informer } from "../../kube/informer.js";
import {
  identifyOperator,
  type Inquiry,
  isNamedForKeda,
  isTrusted,
  type KedaOperator,
  mayWriteScaledObjects,
  WITHOUT_NODE_LEASES,
} from "../../kube/keda-operator.js";
import { type Lease, LeaseObserver } from "../../kube/lease.js";
import { LEASE } from "../../resources/kinds.js";
import { keyOf } from "../../resources/object.js";
import type { Telemetry } from "../../telemetry/telemetry.js";

export interface PresenceOptions extends Pick<Inquiry, "trusted" | "namespacesInUse"> {
  /** The key of Plimsoll's own Lease. */
  ownLease: string;
}

interface Sighting {
  lease: Lease;
  observer: LeaseObserver;
  isQueued?: boolean;
  /** The last inquiry that got an answer. */
  answered?: { holder?: string; at: number; isOperator: boolean };
}

/** An operator's pods and rights can change while its holder does not. This is well within a rollout's 15 s. */
const LOOK_AGAIN_MS = 5_000;
/** The longest that Leases outside the trusted namespaces can delay the controllers' start. */
const FIRST_LOOK_MS = 5_000;
const PAUSE_MS = 100;
/** Its times come from its holder's clock, so only a great age is believed. A renewal still revives it. */
const ABANDONED_AFTER_MS = 3_600_000;
const LONGEST_IDENTITY = 300;

function essentials({ metadata: { name, namespace, resourceVersion }, spec = {} }: Lease): Lease {
  const { holderIdentity = "", renewTime, leaseDurationSeconds } = spec;
  return {
    metadata: { name, namespace, resourceVersion },
    spec: {
      holderIdentity: holderIdentity.length > LONGEST_IDENTITY ? "?" : holderIdentity,
      renewTime,
      leaseDurationSeconds,
    },
  };
}

export class KedaPresence {
  readonly #leases: Informer<Lease>;
  readonly #sightings = new Map<string, Sighting>();
  readonly #operators = new Map<Sighting, KedaOperator>();
  /** Leases that may be KEDA's and are still being looked into. Writes wait for each, until the time given. */
  readonly #awaited = new Map<Sighting, number>();
  readonly #queue = new FairQueue({ slots: Infinity, perNamespace: 1, guaranteed: 0 });
  /** Only an allow is remembered, because that can only keep Plimsoll standing by for longer. */
  readonly #allowed = new LRUCache<string, true>({ max: 2_000, ttl: 60_000 });
  #isFirstList = true;

  constructor(
    private readonly cluster: Cluster,
    private readonly telemetry: Telemetry,
    private readonly options: PresenceOptions,
  ) {
    this.#leases = cluster.inform({ kind: LEASE, fieldSelector: WITHOUT_NODE_LEASES, project: essentials });
    this.#leases.onChange((before, after) => (after ? this.#see(after) : this.#forget(before as Lease)));
    this.#leases.onListed = () => (this.#isFirstList = false);
  }

  /** Whether renewals would be seen, and no Lease that must count is waiting for its first answer. */
  get known(): boolean {
    const now = this.telemetry.clock.monotonic();
    const isAwaited = [...this.#awaited].some(
      ([sighting, until]) => now < until && this.#isRenewed(sighting),
    );
    return this.#leases.current() && !isAwaited;
  }

  /** Those that are renewing a Lease. One seen for the first time counts until its duration has passed. */
  get operators(): KedaOperator[] {
    return [...this.#operators].flatMap(([sighting, operator]) =>
      this.#isRenewed(sighting) ? operator : [],
    );
  }

  #see(lease: Lease): void {
    if (keyOf(lease) === this.options.ownLease) return;
    const sighting = this.#sightings.get(keyOf(lease)) ?? this.#firstSight(lease);
    sighting.lease = lease;
    this.#sightings.set(keyOf(lease), sighting);
    const now = this.telemetry.clock.monotonic();
    if (sighting.observer.lapsesAt(lease, now) <= now) return;

    const { namespace } = lease.metadata;
    const { answered } = sighting;
    if (answered && answered.holder === lease.spec?.holderIdentity) {
      if (!answered.isOperator || now - answered.at < LOOK_AGAIN_MS) return;
    } else if (isTrusted(namespace, this.options.trusted)) this.#awaited.set(sighting, Infinity);
    else if (this.#isFirstList) this.#awaited.set(sighting, now + FIRST_LOOK_MS);

    if (sighting.isQueued) return;
    sighting.isQueued = true;
    // A Lease with KEDA's name does not wait behind its namespace's others, of which there can be thousands.
    void this.#queue.run(`${namespace} ${isNamedForKeda(lease)}`, () => this.#lookInto(sighting));
  }

  /** KEDA leaves its Lease behind for good, and that should not hold up every start. */
  #firstSight(lease: Lease): Sighting {
    const observer = new LeaseObserver();
    const { renewTime = "", leaseDurationSeconds = 0 } = lease.spec ?? {};
    const now = this.cluster.client.now();
    const lapsedForMs = now - Date.parse(renewTime) - leaseDurationSeconds * 1000;
    if (lapsedForMs > ABANDONED_AFTER_MS) observer.lapsesAt(lease, -Infinity);
    return { lease, observer };
  }

  #forget(lease: Lease): void {
    const sighting = this.#sightings.get(keyOf(lease));
    if (!sighting) return;
    this.#sightings.delete(keyOf(lease));
    this.#operators.delete(sighting);
    this.#awaited.delete(sighting);
  }

  #isRenewed({ lease, observer }: Sighting): boolean {
    const now = this.telemetry.clock.monotonic();
    const renewed = observer.lapsesAt(lease, now) > now;
    // An outage of the API server must not pass for KEDA's departure.
    if (renewed && !this.#leases.current()) observer.startOver();
    return renewed;
  }

  /** Until there is an answer, the one about the previous holder stands. After a failure, the next renewal asks again. */
  async #lookInto(sighting: Sighting): Promise<void> {
    const { client, stopped } = this.cluster;
    const { clock, log } = this.telemetry;
    const { lease } = sighting;
    const isGone = (): boolean => this.#sightings.get(keyOf(lease)) !== sighting;
    if (isGone()) return;
    // Fake KEDA Leases must not flood the API server, so each access review delays the namespace's next Lease.
    let pauseMs = isNamedForKeda(lease) ? PAUSE_MS : 0;
    const mayWrite: Inquiry["mayWrite"] = async (...question) => {
      if (this.#allowed.has(question.join())) return true;
      pauseMs += PAUSE_MS / 2;
      const isAllowed = await mayWriteScaledObjects(client)(...question);
      if (isAllowed) this.#allowed.set(question.join(), true);
      return isAllowed;
    };
    try {
      const found = await identifyOperator({ ...this.options, client, mayWrite }, lease);
      const holder = lease.spec?.holderIdentity;
      sighting.answered = { holder, at: clock.monotonic(), isOperator: found !== undefined };
      // A pod can be a megabyte, and only the commands have a use for it.
      if (found?.namespaces.length && !isGone()) this.#operators.set(sighting, { ...found, pod: undefined });
      else this.#operators.delete(sighting);
      if (holder === sighting.lease.spec?.holderIdentity) this.#awaited.delete(sighting);
    } catch (error) {
      // A failure is no reason to start beside what may be KEDA.
      const isAwaited = clock.monotonic() < (this.#awaited.get(sighting) ?? -Infinity);
      if (isAwaited && isNamedForKeda(lease)) this.#awaited.set(sighting, Infinity);
      if (this.cluster.reachable && !stopped.aborted)
        log.warn({ lease: keyOf(lease), cause: messageOf(error) }, "cannot tell whether the Lease is KEDA's");
    }
    sighting.isQueued = false;
    if (pauseMs > 0) await sleep(clock, pauseMs, stopped);
  }
}
