// Records when an autoscaler begins to fail, and when it recovers.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { changeOfHealth } from "../../plans/history.js";
import { replicasOf } from "../../plans/hpa-status.js";
import { failureIn, type Reporting } from "../../plans/trouble.js";
import { type Kind, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import { keyOf } from "../../resources/object.js";
import type { ScaledObject } from "../../resources/scaled-object.js";
import type { Context } from "../context.js";
import type { Watched } from "../object-gauges.js";

/** Follows the writes of status, so a restart repeats nothing. */
export function recordHealth(
  context: Context,
  { hpas, jobs }: Watched,
  kind: Kind,
  object: ScaledObject,
  before: Reporting | undefined,
): void {
  const { metadata, status } = object;
  const failure = failureIn(status);
  const isScaled = kind.kind === SCALED_OBJECT.kind || kind.kind === SCALED_JOB.kind;
  if (!isScaled || (failure === undefined) === (failureIn(before) === undefined)) return;
  const count =
    kind.kind === SCALED_JOB.kind
      ? jobs.values().filter(({ scaledJob, finished }) => !finished && scaledJob === keyOf(object)).length
      : replicasOf(hpas.get(metadata.namespace, status?.hpaName ?? ""));
  // Beside an error, status keeps the last good value.
  const values = (status?.triggers ?? []).map(({ metric, value = "" }) => ({
    name: metric,
    value: parseQuantity(value),
  }));
  const time = new Date(context.clusterTime()).toISOString();
  context.history.record(kind, object, { ...changeOfHealth(failure, count ?? 0, time), values });
}
