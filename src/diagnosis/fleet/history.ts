// `history`: the recorded changes of one autoscaler, or of all that the flags select.
import { externalMetricNames } from "../../plans/hpa-status.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA, pathOf, resourceName, SCALING_HISTORY } from "../../resources/kinds.js";
import { keyOf, objectKey } from "../../resources/object.js";
import {
  type Change,
  changesOf,
  historyNameOf,
  type ScalingHistory,
} from "../../resources/scaling-history.js";
import { findAutoscalers, SCALING_KINDS } from "../autoscalers.js";
import type { Named } from "../object-name.js";
import type { Scope } from "../scope.js";

export interface History extends Named {
  /** The oldest comes first. */
  changes: Change[];
}

export async function fleetHistory(
  scope: Scope,
  text: string | undefined,
  { selector, since = Infinity }: { selector?: string; since?: number },
): Promise<History[]> {
  // Nothing is recorded for an HPA with no external metric, so it is left out unless it was named.
  const owners = (await findAutoscalers(scope, text, selector, SCALING_KINDS)).filter(
    ({ kind, object }) =>
      kind !== HPA.kind || text !== undefined || externalMetricNames(object as Hpa).length > 0,
  );
  const [only] = owners;
  const fieldSelector =
    only && owners.length === 1 ? `metadata.name=${historyNameOf(only.kind, only.name)}` : undefined;
  const stored = await scope.list<ScalingHistory>(SCALING_HISTORY, { fieldSelector });
  // An empty history must not be taken for a quiet week when nothing can be seen, or recorded.
  const resource = resourceName(SCALING_HISTORY);
  if (!stored)
    throw new Error(
      `you may not list ${resource} ${scope.place}; this release's plimsoll-view role allows it`,
    );
  const path = pathOf(SCALING_HISTORY, scope.namespace);
  if (stored.length === 0 && !(await scope.cluster.client.find(path, { query: { limit: "1" } })))
    throw new Error(`the cluster has no ${resource}, so nothing is recorded; apply this release's CRDs`);
  const byKey = new Map(stored.map((history) => [keyOf(history), history]));
  return owners.map(({ object, ...owner }) => ({
    ...owner,
    changes: changesOf(
      byKey.get(objectKey(owner.namespace, historyNameOf(owner.kind, owner.name))),
      object.metadata.uid,
    ).filter(({ time }) => scope.cluster.now() - Date.parse(time) <= since),
  }));
}
