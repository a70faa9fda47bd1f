// One ScaledObject's or ScaledJob's side of its quotas: it takes its share, reports its needs, and gives room back.
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../scalers/contract/index.js";
import { describeProblem } from "../../../scalers/contract/problem.js";
import { sleep } from "../../base/clock.js";
import { conditionOf } from "../../plans/conditions.js";
import { isOutdated, type Requests } from "../../plans/quota/cost.js";
import { keeping, type Needs, type Share, UNDER_QUOTA } from "../../plans/quota/member.js";
import { HPA_HELD } from "../../resources/hpa.js";
import { keyOf, type KubeObject } from "../../resources/object.js";
import { quotaAnnotationProblems } from "../../resources/scaling-quota.js";
import type { Context } from "../context.js";
import type { ObjectWriter } from "../runtime/object-writer.js";
import { type Claim, costOf, kindOfQuota, ledgerOf, memberName, resolve } from "./quotas.js";

/** The HPA controller works from a cache, and may act on the old maximum until it hears of the new one. */
const SETTLE_MS = 1_000;
/** A Rollout may take its template from another workload, whose changes no watch shows. */
const REQUESTS_MS = 60_000;

const describeQuota = ({ metadata }: KubeObject): string => `quota ${metadata.name}`;

export interface Workload extends Pick<Needs, "has" | "holds"> {
  requests(): Promise<Requests> | Requests;
  /** A watch shows no change to it since the last run. */
  isUnchanged?: boolean;
}

export class Membership {
  #name = "";
  #share = 0;
  /** What it will hold after this run, by its plan. */
  #staysAt = 0;
  #problem: string | undefined;
  /** It ran before this leader had read its quotas' status, which takes only a moment. */
  #isEarly = false;
  #requestsReadAt = -Infinity;

  constructor(private readonly context: Context) {}

  get #claim(): Claim | undefined {
    return this.context.quotas.claims.get(this.#name);
  }

  get isMember(): boolean {
    return this.#claim !== undefined;
  }

  /** Whether the object has a quota, or had one by its status. */
  isNeeded({ kind, object }: ObjectWriter): boolean {
    return (
      this.isMember ||
      conditionOf(object.status, UNDER_QUOTA) !== undefined ||
      this.context.quotas.over(kind, object).length > 0
    );
  }

  /** The share that this run may use. It stays reserved until `giveBack` has seen the member smaller. */
  async take(writer: ObjectWriter, workload: Workload): Promise<Share | undefined> {
    const { quotas } = this.context;
    const { kind, object, namespace } = writer;
    // A member's last share is its HPA's maximum, unless that could not be written.
    const holdsShare = conditionOf(object.status, UNDER_QUOTA) && !conditionOf(object.status, HPA_HELD);
    this.#isEarly = false;
    this.#staysAt = 0;
    this.#problem = quotaAnnotationProblems(object).map(describeProblem)[0];
    let requests: Requests | undefined;
    try {
      if (quotas.over(kind, object).some((quota) => resolve(quota).spec?.resource))
        requests = await this.#requestsOf(workload);
    } catch (error) {
      this.#problem = `its pod template cannot be read: ${messageOf(error)}`;
    }

    // Nothing waits from here on, so a share cannot change between being read and being reserved.
    const over = quotas.over(kind, object);
    const unseen = quotas.whyUnseen(namespace);
    const held = {
      replicas: holdsShare ? workload.holds : workload.has,
      quota: over[0] ? describeQuota(over[0]) : "a quota",
    };
    if (over.length === 0 && !unseen) return void this.leave();
    this.#isEarly = !unseen && over.some((quota) => !quotas.confirmed.has(keyOf(quota)));
    if (unseen || this.#isEarly) {
      this.#share = Infinity;
      return { ...held, problem: unseen };
    }

    this.#name = memberName(kind, keyOf(object));
    const entries = over.map((quota) => ledgerOf(quota).get(this.#name));
    const [share = held] = over
      .map((quota, index): Share => {
        const entry = entries[index];
        if (!entry) return held;
        const most = isOutdated(entry, costOf(quota, object, requests)) ? workload.has : Infinity;
        const replicas = Math.min(entry.share, most);
        return { replicas, quota: describeQuota(quota) };
      })
      .sort((a, b) => a.replicas - b.replicas);
    this.#share = this.#problem ? workload.has : share.replicas;

    const known = this.#claim?.needs;
    const holds = Math.max(
      known?.holds ?? Math.max(...entries.map((entry) => entry?.holds ?? 0)),
      workload.holds,
      this.#share,
    );
    this.#update({
      needs: { ...(known ?? keeping(workload.has)), holds },
      quotas: over.map((quota, index) => ({
        kind: kindOfQuota(quota),
        key: keyOf(quota),
        share: entries[index]?.share,
      })),
      requests,
      tags: { labels: object.metadata.labels, annotations: object.metadata.annotations },
    });
    return { ...share, replicas: this.#share, problem: this.#problem };
  }

  report(needs: Needs): void {
    const claim = this.#claim;
    this.#staysAt = needs.holds;
    if (claim)
      this.#update({
        ...claim,
        needs: { ...(this.#problem ? keeping(needs.has) : needs), holds: claim.needs.holds },
      });
  }

  /**
   * For after the run's writes. Room goes to another member only on a live
   * reading from `measure`. Resolves to the time until the next poll.
   */
  async giveBack(measure: () => Promise<number>, nextMs: number | undefined): Promise<number | undefined> {
    if (this.#isEarly) return Math.min(nextMs ?? Infinity, SETTLE_MS);
    if ((this.#claim?.needs.holds ?? 0) <= Math.max(this.#share, this.#staysAt)) return nextMs;
    await sleep(this.context.clock, SETTLE_MS, this.context.cluster.stopped);
    const measured = Math.max(await measure(), this.#share);
    const claim = this.#claim;
    if (claim)
      this.#update({
        ...claim,
        needs: { ...claim.needs, holds: measured, has: Math.min(claim.needs.has, measured) },
      });
    return nextMs;
  }

  leave(): void {
    if (this.#claim) this.#update(undefined);
  }

  async #requestsOf(workload: Workload): Promise<Requests> {
    const now = this.context.clock.monotonic();
    const known = this.#claim?.requests;
    if (known && workload.isUnchanged && now - this.#requestsReadAt < REQUESTS_MS) return known;
    this.#requestsReadAt = now;
    return workload.requests();
  }

  #update(claim: Claim | undefined): void {
    const { quotas } = this.context;
    const before = this.#claim;
    if (isDeepStrictEqual(before, claim)) return;
    if (claim) quotas.claims.set(this.#name, claim);
    else quotas.claims.delete(this.#name);
    for (const { kind, key } of [...(before?.quotas ?? []), ...(claim?.quotas ?? [])]) quotas.run(kind, key);
  }
}
