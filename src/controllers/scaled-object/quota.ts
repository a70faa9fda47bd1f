// What a ScaledObject's quotas need to know of its workload.
import { targetPodSpec } from "../../credentials/target-pod.js";
import { requestsOf, type Requests } from "../../plans/quota/cost.js";
import { reachOf } from "../../plans/scaled-object/quota.js";
import type { Target } from "../../plans/scaled-object/types.js";
import { replicasOf } from "../../plans/hpa-status.js";
import type { Hpa } from "../../resources/hpa.js";
import { HPA, pathOf } from "../../resources/kinds.js";
import type { Fetch } from "../../sources/source.js";
import type { Context } from "../context.js";
import { findLive } from "../runtime/object-writer.js";
import type { Writer } from "./writes.js";

/** With no `replicas`, the object is invalid or its workload cannot be read, and only its HPA can tell. */
export function sizeOf(
  replicas: number | undefined,
  hpas: readonly (Hpa | undefined)[],
): { has: number; holds: number } {
  const has = replicas ?? Math.max(0, ...hpas.map((hpa) => replicasOf(hpa) ?? hpa?.spec.maxReplicas ?? 0));
  return { has, holds: reachOf(has, Math.max(0, ...hpas.map((hpa) => hpa?.spec.maxReplicas ?? 0))) };
}

/** The most that it can have, by live reads. The HPA comes first, since it may change the count until it is read. */
export function measure({ source }: Context, writer: Writer, target: Target | undefined): Promise<number> {
  const { namespace, object } = writer;
  const hpaName = object.status?.hpaName;
  return writer.read(async (client, options) => {
    const hpa = hpaName ? await client.find<Hpa>(pathOf(HPA, namespace, hpaName), options) : undefined;
    const scale =
      target && (await source.workloads.scaleOf(namespace, { ...target.kind, name: target.name }, options));
    return sizeOf(scale?.replicas, [hpa]).holds;
  });
}

export async function readRequests(
  { source }: Context,
  writer: Writer,
  target: Target | undefined,
): Promise<Requests> {
  if (!target) throw new Error("its workload is unknown");
  const fetch: Fetch = async (reference) =>
    findLive(writer, await source.workloads.discovery.kindOf(reference), reference.name);
  const pod = await targetPodSpec(fetch, writer.namespace, { ...target.kind, name: target.name });
  if (!pod.containers?.length) throw new Error(`the ${target.kind.kind} has none in spec.template`);
  return requestsOf(pod);
}
