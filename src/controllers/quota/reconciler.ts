// Divides each quota between its members, stores their shares in its status, and starts a run of each whose share changed.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { sleep } from "../../base/clock.js";
import { counted } from "../../base/counted.js";
import { checkFailed, ready, refusedStatus } from "../../plans/conditions.js";
import { divide, type Member } from "../../plans/quota/status.js";
import { type Kind, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import { type Condition, keyOf, type Manifest } from "../../resources/object.js";
import {
  type MemberStatus,
  priorityOf,
  type Quota,
  QUOTA_KINDS,
  type QuotaSpec,
  type QuotaStatus,
} from "../../resources/scaling-quota.js";
import type { Context } from "../context.js";
import type { Controlled, Reconciler } from "../runtime/controller.js";
import { confirmVersion, type ObjectWriter } from "../runtime/object-writer.js";
import { costOf, ledgerOf, memberName, resolve } from "./quotas.js";

const MEMBER_KINDS = [SCALED_OBJECT, SCALED_JOB];
/** Their entries must fit in one object. */
const MAX_MEMBERS = 4_000;
/** The whole status is written each time, so a large quota gathers changes for longer. */
const PAUSE_PER_MEMBER_MS = 0.5;
/** Nothing announces that a namespace has moved from KEDA. */
const RECHECK_MS = 30_000;

/** A misspelt resource, or a request that only a LimitRange adds, would otherwise switch the quota off unseen. */
function readyCondition({ kind }: Kind, { resource }: QuotaSpec, members: MemberStatus[]): Condition {
  const valid = ready(kind);
  const free = members.filter(({ cost }) => cost === 0).map(({ name }) => name);
  if (free.length === 0) return valid;
  const message = `${valid.message}. It does not limit ${counted(free.length, "member")} with no request of ${resource}, such as ${free[0]}`;
  return { ...valid, message };
}

export function quotaReconcilers(
  context: Context,
  runs: (kind: Kind, namespace: string | undefined) => boolean,
): Controlled[] {
  const { source, quotas, clock, cluster } = context;

  function memberOf(quota: Quota, spec: QuotaSpec, kind: Kind, object: Manifest): Member {
    const name = memberName(kind, keyOf(object));
    const isClusterWide = quota.metadata.namespace === undefined;
    const priority = isClusterWide
      ? spec.priorities?.find((each) => quotas.selects(each, object))?.priority
      : priorityOf(object);
    const member: Member = {
      name,
      priority: priority ?? 0,
      stored: ledgerOf(quota).get(name),
      drains: kind === SCALED_JOB,
    };
    const claim = quotas.claims.get(name);
    const position = claim?.quotas.findIndex(({ key }) => key === keyOf(quota)) ?? -1;
    if (!claim || position < 0) {
      if (!member.stored) quotas.run(kind, keyOf(object));
      return member;
    }
    // A member cannot use more than its earlier quotas allow, so this one gives the rest to other members.
    const offered = Math.min(...claim.quotas.slice(0, position).map(({ share = Infinity }) => share));
    const { wants, minimum } = claim.needs;
    member.needs =
      wants <= offered
        ? claim.needs
        : { ...claim.needs, wants: offered, minimum: Math.min(minimum, offered) };
    member.cost = costOf(quota, object, claim.requests);
    return member;
  }

  function nextStatus({ kind, object: quota }: ObjectWriter<QuotaStatus>): QuotaStatus | undefined {
    const { namespace, generation } = quota.metadata;
    const { spec, problem } = resolve(quota);
    const refuse = (why: string): QuotaStatus =>
      refusedStatus(quota, checkFailed(kind.kind, `${why}. The members keep their shares`));
    if (!spec) return refuse(problem);
    const members: Member[] = [];
    for (const memberKind of MEMBER_KINDS)
      for (const object of source.store(memberKind).values(namespace)) {
        const isSelected = quotas.selects(spec, object);
        if (isSelected === undefined) return undefined;
        if (isSelected && !object.metadata.deletionTimestamp && runs(memberKind, object.metadata.namespace))
          members.push(memberOf(quota, spec, memberKind, object));
      }
    if (members.length > MAX_MEMBERS)
      return refuse(`it selects ${members.length} objects, over the limit of ${MAX_MEMBERS}`);
    members.sort((a, b) => (a.name < b.name ? -1 : 1));
    const status = divide(parseQuantity(spec.limit.trim()) ?? 0, members);
    return {
      ...status,
      observedGeneration: generation,
      conditions: [readyCondition(kind, spec, status.members), ...status.conditions],
    };
  }

  function runChanged(before: Quota | undefined, after: Quota | undefined): void {
    const [was, is] = [before, after].map((quota) => quota && ledgerOf(quota));
    for (const name of new Set([...(was?.keys() ?? []), ...(is?.keys() ?? [])])) {
      const [kindName, key = ""] = name.split(" ");
      const kind = MEMBER_KINDS.find((each) => each.kind === kindName);
      const [old, now] = [was?.get(name), is?.get(name)];
      if (kind && (old?.share !== now?.share || old?.cost !== now?.cost)) quotas.run(kind, key);
    }
  }

  const reconcilerFor = (key: string): Reconciler<QuotaStatus> => ({
    release: () => void quotas.confirmed.delete(key),
    async reconcile(writer) {
      if (!quotas.confirmed.has(key)) await confirmVersion(writer);
      quotas.confirmed.add(key);
      const status = nextStatus(writer);
      if (status) await writer.setStatus(status);
      await sleep(clock, (status?.members?.length ?? 0) * PAUSE_PER_MEMBER_MS, cluster.stopped);
      return RECHECK_MS;
    },
  });

  return QUOTA_KINDS.map((kind) => {
    const objects = source.store(kind);
    objects.onChange((before, after) => {
      runChanged(before as Quota | undefined, after as Quota | undefined);
      // Room that a lower share frees can be given away only once that share is stored.
      if (after) context.manager.enqueue(kind, keyOf(after));
    });
    return { kind, objects, watches: MEMBER_KINDS.map((each) => source.store(each)), reconcilerFor };
  });
}
