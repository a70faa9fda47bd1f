// What a failing trigger does to a ScaledObject's count.
import { counted } from "../../base/counted.js";
import { conditionOf } from "../../plans/conditions.js";
import { fallbackReplicas } from "../../resources/fallback.js";
import { SCALED_OBJECT, SCALING_HISTORY } from "../../resources/kinds.js";
import type { ScaledObject, ScaledObjectSpec } from "../../resources/scaled-object.js";
import { changesOf, historyNameOf, type ScalingHistory } from "../../resources/scaling-history.js";
import type { Chain } from "./chain.js";

/** The most replicas that it has had since it began to fail, as far as its history tells. */
async function countBefore({ cluster, namespace }: Chain, { metadata }: ScaledObject): Promise<number> {
  const name = historyNameOf(SCALED_OBJECT.kind, metadata.name);
  const [history] = (await cluster.get<ScalingHistory>(SCALING_HISTORY, namespace, name)) ?? [];
  const changes = changesOf(history, metadata.uid);
  const start = changes.findLastIndex(({ reason }) => reason !== "Fallback" && reason !== "Failing") + 1;
  return Math.max(0, ...changes.slice(start).map(({ from }) => from));
}

export async function whatFailureDoes(
  chain: Chain,
  object: ScaledObject,
  { fallback }: ScaledObjectSpec,
  replicas: number | undefined,
): Promise<string> {
  if (!fallback)
    return replicas === 0
      ? "there is no fallback"
      : "there is no fallback, so nothing is scaled down: the replicas are held unless another trigger asks for more";
  const asked = fallbackReplicas(fallback, replicas ?? 0);
  const count =
    replicas === undefined && fallback.behavior !== "static" ? fallback.behavior : counted(asked, "replica");
  if (conditionOf(object.status, "Fallback")?.status !== "True")
    return `the fallback asks for ${count} after ${counted(fallback.failureThreshold + 1, "failure")} in a row`;
  const inEffect = `the fallback is in effect, and asks for ${count}`;
  const prevent = "fallback.behavior: currentReplicasIfHigher prevents that";
  if (replicas === undefined) return inEffect;
  const before = await countBefore(chain, object);
  if (before > replicas)
    return `${inEffect}. It has scaled the workload in from ${before} to ${replicas}; ${prevent}`;
  return asked < replicas
    ? `${inEffect}, so it may scale the workload in from ${replicas}; ${prevent}`
    : inEffect;
}
