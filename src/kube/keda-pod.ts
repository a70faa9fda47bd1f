// What the pod of a KEDA operator says about how it was started.
import type { V1EnvVar } from "@kubernetes/client-node";
import { KEDA_LEASE } from "../resources/names.js";
import type { Container, Pod } from "../resources/workload.js";

const NAMESPACE = /^[a-z0-9-]{1,63}$/;

/** Of two variables with one name, the kubelet keeps the last. */
const variableIn = ({ env = [] }: Partial<Container>, wanted: string): V1EnvVar | undefined =>
  env.findLast(({ name }) => name === wanted);

/** KEDA does not start without `WATCH_NAMESPACE`, which tells its container from a sidecar. */
const operatorContainer = ({ spec: { containers = [] } = {} }: Pod): Partial<Container> =>
  containers.find((container) => variableIn(container, "WATCH_NAMESPACE")) ?? containers[0] ?? {};

export function flagOf(pod: Pod, name: string): string | undefined {
  const { command = [], args = [] } = operatorContainer(pod);
  const words = [...command, ...args].join(" ");
  return [...words.matchAll(new RegExp(`--${name}[= ]["']?([^\\s"']+)`, "g"))].at(-1)?.[1];
}

export const variableOf = (pod: Pod, name: string): string | undefined =>
  variableIn(operatorContainer(pod), name)?.value;

/** Whether the pod is a KEDA operator that campaigns for the Lease of this name. */
export function runsKeda(pod: Pod, leaseName: string): boolean {
  if (pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed") return false;
  const { image, command = [], env = [] } = operatorContainer(pod);
  const names = [pod.metadata.name, image, ...command, ...env.map(({ name }) => name)];
  const id = flagOf(pod, "leader-election-id") ?? KEDA_LEASE;
  return /keda/i.test(names.join()) && (id === leaseName || id.includes("$"));
}

/** A value that cannot be read from the pod, such as one from a ConfigMap, may name any namespace. */
export function watchedBy(pod: Pod): "all" | string[] {
  const { value = "", valueFrom } = variableIn(operatorContainer(pod), "WATCH_NAMESPACE") ?? {};
  if (valueFrom?.fieldRef?.fieldPath === "metadata.namespace") return [pod.metadata.namespace ?? ""];
  const names = value.split(",").map((name) => name.trim());
  // To KEDA's client library, an empty entry also means every namespace.
  return names.every((name) => NAMESPACE.test(name)) ? names : "all";
}
