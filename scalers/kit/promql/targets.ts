// Which scrape target a series came from, and which one has taken its place.

export interface Target {
  job?: string;
  /** A recording rule's series may have none. */
  instance?: string;
  namespace?: string;
  pod?: string;
  /** What it has in common with a target that replaces it. */
  workload?: string;
}

/** Common scrape configurations differ in what they call these. */
const LABELS = [
  ["job"],
  ["instance"],
  ["namespace", "kubernetes_namespace"],
  ["pod", "kubernetes_pod_name", "pod_name"],
  ["service", "kubernetes_name"],
];

export const TARGET_LABELS = LABELS.flat();

const RANDOM = "[b-df-hj-np-tv-z\\d]";
/** The random parts of the name of a Deployment's or DaemonSet's pod. A long name is cut before the last five. */
const GENERATED = new RegExp(`(-${RANDOM}{6,10})?-${RANDOM}{5}$|(?<=^.{47,57})-${RANDOM}+$|(?<=^.{58}).{5}$`);

export function targetOf(labels: Readonly<Record<string, string>>): Target {
  const [job, instance, namespace, pod, service] = LABELS.map((names) =>
    names.map((name) => labels[name]).find(Boolean),
  );
  const name = pod?.replace(GENERATED, "") ?? service;
  return { job, instance, namespace, pod, workload: name && `${namespace}/${name}` };
}

const agree = (producer: Target, target: Target, keys: (keyof Target)[]): boolean =>
  producer.job === target.job && keys.every((key) => (producer[key] ?? target[key]) === target[key]);

/** An address alone does not tell, since another pod may have been given it. */
export const isSameTarget = (producer: Target, target: Target): boolean =>
  agree(producer, target, ["instance", "namespace", "pod"]);

export const mayBeSameTarget = (producer: Target, target: Target): boolean =>
  agree(producer, target, producer.instance ? ["instance"] : ["namespace", "pod"]);

export const speaksFor = (producer: Target, target: Target): boolean =>
  isSameTarget(producer, target) ||
  (producer.workload !== undefined && producer.job === target.job && producer.workload === target.workload);

/** A matcher for these targets' values of the label. */
export function matcherFor(label: "job" | "instance", targets: readonly Target[]): string {
  const values = new Set(targets.flatMap((target) => target[label] ?? []));
  const escaped = [...values].map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return `${label}=~${JSON.stringify(escaped.join("|"))}`;
}
