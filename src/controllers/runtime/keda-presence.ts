// Follows the cluster's Leases, to know which KEDA operators run. Each namespace's Leases are looked into apart
// from the others' and at a limited rate, so that a tenant can neither hide a real KEDA nor pass for one.
import { LRUCache } from "lru-cache";
import { messageOf } from "../../../scalers/contract/index.js";
import { sleep } from "../../base/clock.js";
import { clusterTime } from "../../kube/client.js";
import type { Cluster } from "../../kube/cluster.js";
import type { Informer } from "../../kube/informer.js";
import {
  identifyOperator,
  type Inquiry,
  isNamedForKeda,
  isTrusted,
  type KedaOperator,
  likeliest,
  mayWriteScaledObjects,
  WITHOUT_NODE_LEASES,
} from "../../kube/keda-operator.js";
import { type Lease, LeaseObserver } from "../../kube/lease.js";
import type { Index } from "../../kube/store.js";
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
  /** The last inquiry that got an answer. */
  answered?: { holder?: string; at: number; operator?: KedaOperator };
}

const TICK_MS = 1_000;
/** An operator's pods and rights can change while its holder does not. This is well within a rollout's 15 s. */
const LOOK_AGAIN_MS = 5_000;
/** The longest that Leases outside the trusted namespaces can delay the controllers' start. */
const FIRST_LOOK_MS = 5_000;
const PAUSE_PER_LEASE_MS = 100;
const PAUSE_PER_REVIEW_MS = 50;
/** Only an allow is remembered, because that can only keep Plimsoll standing by for longer. */
const ALLOW_LASTS_MS = 60_000;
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
  readonly #byNamespace: Index<Lease>;
  readonly #sightings = new Map<string, Sighting>();
  /** Those whose holder runs KEDA somewhere, or did when it last renewed. */
  readonly #ofOperators = new Set<Sighting>();
  /** Those in a trusted namespace whose present holder has not been looked into. */
  readonly #unexplained = new Set<Sighting>();
  readonly #busyNamespaces = new Set<string>();
  readonly #allowedUntil = new LRUCache<string, number>({ max: 2_000 });
  #firstLookEndsAt: number | undefined;
  #firstLookDone = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly telemetry: Telemetry,
    private readonly options: PresenceOptions,
  ) {
    this.#leases = cluster.inform({ kind: LEASE, fieldSelector: WITHOUT_NODE_LEASES, project: essentials });
    this.#byNamespace = this.#leases.index(({ metadata }) => metadata.namespace);
    this.#leases.onChange((before, after) => (after ? this.#see(after) : this.#forget(before as Lease)));
    void this.#tick();
  }

  /** Whether renewals would be seen, and no Lease that must count is waiting for its first answer. */
  get known(): boolean {
    return (
      this.#leases.current() &&
      this.#hadFirstLook() &&
      ![...this.#unexplained].some((sighting) => this.#isRenewed(sighting))
    );
  }

  /** Those that are renewing a Lease. One seen for the first time counts until its duration has passed. */
  get operators(): KedaOperator[] {
    return [...this.#ofOperators].flatMap((sighting) =>
      this.#isRenewed(sighting) ? (sighting.answered?.operator ?? []) : [],
    );
  }

  #see(lease: Lease): void {
    const key = keyOf(lease);
    if (key === this.options.ownLease) return;
    const sighting = this.#sightings.get(key) ?? this.#firstSight(lease);
    sighting.lease = lease;
    this.#sightings.set(key, sighting);
    if (!this.#isDue(sighting)) return;
    const { namespace = "" } = lease.metadata;
    if (this.#hasNewHolder(sighting) && isTrusted(namespace, this.options.trusted))
      this.#unexplained.add(sighting);
    void this.#lookInto(namespace);
  }

  /** KEDA leaves its Lease behind for good, and that should not hold up every start. */
  #firstSight(lease: Lease): Sighting {
    const observer = new LeaseObserver();
    const { renewTime = "", leaseDurationSeconds = 0 } = lease.spec ?? {};
    const now = clusterTime(this.cluster.client, this.telemetry.clock);
    const lapsedForMs = now - Date.parse(renewTime) - leaseDurationSeconds * 1000;
    if (lapsedForMs > ABANDONED_AFTER_MS) observer.lapsesAt(lease, -Infinity);
    return { lease, observer };
  }

  #forget(lease: Lease): void {
    const sighting = this.#sightings.get(keyOf(lease));
    if (!sighting) return;
    this.#sightings.delete(keyOf(lease));
    this.#ofOperators.delete(sighting);
    this.#unexplained.delete(sighting);
  }

  #isRenewed({ lease, observer }: Sighting): boolean {
    const now = this.telemetry.clock.monotonic();
    const renewed = observer.lapsesAt(lease, now) > now;
    // An outage of the API server must not pass for KEDA's departure.
    if (renewed && !this.#leases.current()) observer.startOver();
    return renewed;
  }

  #hasNewHolder({ lease, answered }: Sighting): boolean {
    return !answered || answered.holder !== lease.spec?.holderIdentity;
  }

  #isDue(sighting: Sighting): boolean {
    const { operator, at = 0 } = sighting.answered ?? {};
    const isOld = operator !== undefined && this.telemetry.clock.monotonic() - at >= LOOK_AGAIN_MS;
    return this.#isRenewed(sighting) && (isOld || this.#hasNewHolder(sighting));
  }

  #hadFirstLook(): boolean {
    if (this.#firstLookDone) return true;
    const now = this.telemetry.clock.monotonic();
    this.#firstLookEndsAt ??= now + FIRST_LOOK_MS;
    const isWaiting = (sighting: Sighting): boolean => !sighting.answered && this.#isRenewed(sighting);
    this.#firstLookDone = now >= this.#firstLookEndsAt || ![...this.#sightings.values()].some(isWaiting);
    return this.#firstLookDone;
  }

  async #tick(): Promise<void> {
    const { stopped } = this.cluster;
    while (!stopped.aborted) {
      await sleep(this.telemetry.clock, TICK_MS, stopped);
      for (const sighting of this.#sightings.values())
        if (this.#isDue(sighting) && this.#leases.current())
          void this.#lookInto(sighting.lease.metadata.namespace ?? "");
    }
  }

  /** One round for one namespace, and then a pause that grows with the calls that it took. */
  async #lookInto(namespace: string): Promise<void> {
    if (this.#busyNamespaces.has(namespace)) return;
    this.#busyNamespaces.add(namespace);
    // The rest of a list is stored before the round chooses from it.
    await Promise.resolve();
    let pauseMs = 0;
    const inquiry = this.#inquiry(() => (pauseMs += PAUSE_PER_REVIEW_MS));
    const held = this.#byNamespace.get(namespace).filter((lease) => {
      const sighting = this.#sightings.get(keyOf(lease));
      return sighting && this.#isRenewed(sighting);
    });
    const chosen = isTrusted(namespace, this.options.trusted) ? held : likeliest(held);
    for (const lease of chosen) {
      const sighting = this.#sightings.get(keyOf(lease));
      if (!sighting || !this.#isDue(sighting)) continue;
      pauseMs += PAUSE_PER_LEASE_MS;
      await this.#ask(inquiry, sighting);
    }
    await sleep(this.telemetry.clock, Math.max(pauseMs, PAUSE_PER_LEASE_MS), this.cluster.stopped);
    this.#busyNamespaces.delete(namespace);
  }

  #inquiry(onReview: () => void): Inquiry {
    const { client } = this.cluster;
    const { clock } = this.telemetry;
    const review = mayWriteScaledObjects(client);
    const mayWrite: Inquiry["mayWrite"] = async (...question) => {
      const key = question.join("/");
      if ((this.#allowedUntil.get(key) ?? -Infinity) > clock.monotonic()) return true;
      onReview();
      const allowed = await review(...question);
      if (allowed) this.#allowedUntil.set(key, clock.monotonic() + ALLOW_LASTS_MS);
      return allowed;
    };
    return { ...this.options, client, mayWrite };
  }

  /** Until there is an answer, the one about the previous holder stands. */
  async #ask(inquiry: Inquiry, sighting: Sighting): Promise<void> {
    const { clock, log } = this.telemetry;
    const { lease } = sighting;
    try {
      const found = await identifyOperator(inquiry, lease);
      if (this.#sightings.get(keyOf(lease)) !== sighting) return;
      // A pod can be a megabyte, and only the commands have a use for it.
      const operator = found && { lease: found.lease, namespaces: found.namespaces };
      sighting.answered = { holder: lease.spec?.holderIdentity, at: clock.monotonic(), operator };
      if (operator && operator.namespaces.length > 0) this.#ofOperators.add(sighting);
      else this.#ofOperators.delete(sighting);
      if (!this.#hasNewHolder(sighting)) this.#unexplained.delete(sighting);
    } catch (error) {
      // A failure is no reason to start beside what may be KEDA.
      if (isNamedForKeda(lease)) this.#firstLookEndsAt = clock.monotonic() + FIRST_LOOK_MS;
      if (this.cluster.reachable && !this.cluster.stopped.aborted)
        log.warn({ lease: keyOf(lease), cause: messageOf(error) }, "cannot tell whether the Lease is KEDA's");
    }
  }
}
