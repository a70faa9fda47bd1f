// Leader election on a Lease. Losing it is a state and not an exit: the elector steps down and campaigns again.
import { messageOf } from "../../scalers/contract/index.js";
import { LEASE, pathOf } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import { type Cancel, sleep } from "../base/clock.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { KubeClient } from "./client.js";
import { hasStatus, isTransient } from "./errors.js";

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface LeaseSettings {
  namespace: string;
  name: string;
  identity: string;
  durationMs: number;
  renewDeadlineMs: number;
  retryMs: number;
  /** Set on the Lease by its holder. One that is `undefined` is removed. */
  annotations?: Record<string, string | undefined>;
}

export interface Candidate {
  /** While false, the elector neither takes nor keeps the Lease. */
  wantsToLead(): boolean;
  onChange(leading: boolean): void;
}

const DEFAULT_LEASE_SECONDS = 15;
const FIRST_LOOK_MS = 20;

// The API server refuses anything but six decimals.
const microTime = (time: number): string => new Date(time).toISOString().replace("Z", "000Z");

/** Tells when a Lease lapses from when it was seen to change, since its own times come from another clock. */
export class LeaseObserver {
  #record = "";
  #seenAt = 0;

  /** The monotonic time at which the Lease is free. */
  lapsesAt({ spec = {} }: Lease, now: number): number {
    const record = `${spec.holderIdentity} ${spec.renewTime}`;
    if (record !== this.#record) [this.#record, this.#seenAt] = [record, now];
    return spec.holderIdentity
      ? this.#seenAt + (spec.leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * 1000
      : -Infinity;
  }

  /** After a time in which renewals could not have been seen. */
  startOver(): void {
    this.#record = "";
  }
}

export class Elector {
  readonly #observer = new LeaseObserver();
  /** As this process last wrote it. */
  #own: Lease | undefined;
  #leadsUntil = -Infinity;
  #anotherLeadsUntil = -Infinity;
  #announced = false;
  #cancelDeadline: Cancel | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly settings: LeaseSettings,
    private readonly candidate: Candidate,
    private readonly telemetry: Telemetry,
  ) {}

  /** Read from the clock and not from a flag, so that it is false at once after a frozen process resumes. */
  get leading(): boolean {
    return this.telemetry.clock.monotonic() < this.#leadsUntil;
  }

  /** Whether another replica held the Lease when this one last looked. */
  get following(): boolean {
    return !this.leading && this.telemetry.clock.monotonic() < this.#anotherLeadsUntil;
  }

  /** Campaigns until `stopped` fires, then releases the Lease. Stop all work first. */
  async run(stopped: AbortSignal): Promise<void> {
    const { clock, log } = this.telemetry;
    const { name, retryMs } = this.settings;
    const startedAt = clock.monotonic();
    while (!stopped.aborted) {
      let waitMs = retryMs / 2;
      try {
        if (this.candidate.wantsToLead()) waitMs = await this.#campaign();
        else {
          await this.#release();
          // A new process waits only for its first lists, and asking it again costs no request.
          waitMs = Math.min(waitMs, FIRST_LOOK_MS + (clock.monotonic() - startedAt) / 10);
        }
      } catch (error) {
        if (!hasStatus(error, 409) && !isTransient(error))
          log.warn({ lease: name, cause: messageOf(error) }, "cannot use the Lease");
      }
      await sleep(clock, waitMs, stopped);
    }
    await this.#release().catch((error: unknown) =>
      log.warn({ cause: messageOf(error) }, "cannot release the Lease"),
    );
  }

  get #path(): string {
    return pathOf(LEASE, this.settings.namespace, this.settings.name);
  }

  get #timeoutMs(): number {
    return this.settings.renewDeadlineMs / 2;
  }

  /** Returns the time until the next round. */
  async #campaign(): Promise<number> {
    const { clock } = this.telemetry;
    const { identity, retryMs } = this.settings;
    const lease = this.#own ?? (await this.client.find<Lease>(this.#path, { timeoutMs: this.#timeoutMs }));
    if (lease && lease.spec?.holderIdentity !== identity) {
      this.#leadUntil(-Infinity);
      this.#anotherLeadsUntil = this.#observer.lapsesAt(lease, clock.monotonic());
      const leftMs = this.#anotherLeadsUntil - clock.monotonic();
      if (leftMs > 0) return Math.min(leftMs, (retryMs / 2) * (1 + Math.random() / 4));
    }
    await this.#claim(lease);
    return retryMs;
  }

  async #claim(lease: Lease | undefined): Promise<void> {
    const { clock } = this.telemetry;
    const { namespace, name, identity, durationMs, renewDeadlineMs } = this.settings;
    // By the API server's clock, against which the commands judge whether the Lease is held.
    const now = microTime(this.client.now());
    const takeover = lease?.spec?.holderIdentity !== identity && {
      holderIdentity: identity,
      acquireTime: now,
      leaseTransitions: lease ? (lease.spec?.leaseTransitions ?? 0) + 1 : 0,
    };
    const spec = {
      ...lease?.spec,
      ...takeover,
      renewTime: now,
      leaseDurationSeconds: Math.ceil(durationMs / 1000),
    };
    const body = {
      apiVersion: LEASE.apiVersion,
      kind: LEASE.kind,
      metadata: {
        name,
        ...lease?.metadata,
        annotations: { ...lease?.metadata.annotations, ...this.settings.annotations },
      },
      spec,
    };
    const options = { body, timeoutMs: this.#timeoutMs };

    // Rivals count from when they see the write, which is no sooner than this.
    const sentAt = clock.monotonic();
    this.#own = undefined;
    this.#own = await (lease
      ? this.client.request<Lease>("PUT", this.#path, options)
      : this.client.request<Lease>("POST", pathOf(LEASE, namespace), options));
    this.#leadUntil(sentAt + renewDeadlineMs);
  }

  #leadUntil(deadline: number): void {
    const { clock } = this.telemetry;
    // Work from before a lapse must end, even if its timer has not fired yet.
    this.#announce();
    this.#leadsUntil = deadline;
    this.#cancelDeadline?.();
    if (this.leading)
      this.#cancelDeadline = clock.after(deadline - clock.monotonic(), () => this.#leadUntil(-Infinity));
    this.#announce();
  }

  #announce(): void {
    if (this.#announced === this.leading) return;
    this.#announced = !this.#announced;
    const { name: lease, identity } = this.settings;
    this.telemetry.log.info({ lease, identity }, this.#announced ? "leading" : "no longer leading");
    this.candidate.onChange(this.#announced);
  }

  async #release(): Promise<void> {
    const lease = this.#own;
    this.#own = undefined;
    this.#leadUntil(-Infinity);
    if (!lease) return;
    const body = { ...lease, spec: { ...lease.spec, holderIdentity: "", leaseDurationSeconds: 1 } };
    await this.client.request("PUT", this.#path, { body, timeoutMs: 2_000 });
  }
}
