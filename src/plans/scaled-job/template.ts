// The Jobs that a ScaledJob creates: their names, their contents and the record of what they were made from.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { JOB_EXCLUDED_LABELS } from "../../resources/annotations.js";
import { hashOf } from "../../base/hash.js";
import { JOB, SCALED_JOB } from "../../resources/kinds.js";
import { cutName, SCALED_JOB_LABEL } from "../../resources/names.js";
import type { KubeObject } from "../../resources/object.js";
import type { ScaledJobSpec } from "../../resources/scaled-job.js";
import { inheritedLabels, ownerReferenceTo } from "../inherited.js";

export const GENERATION_ANNOTATION = "scaledjob.keda.sh/generation";
export const HASH_ANNOTATION = "plimsoll.dev/template-hash";
/** Stored on running Jobs. Any change to `normalised` needs a new one, or an upgrade would delete them all. */
export const HASH_VERSION = "v1-";

type JobSpec = ScaledJobSpec["jobTargetRef"];

// KEDA fills these in, in code and through its CRD.
const DEFAULTS = new Map([
  ["restartPolicy", "OnFailure"],
  ["protocol", "TCP"],
  ["divisor", "0"],
]);

/** The same for any two spellings of one template. `undefined` stands for an empty value. */
function normalised(value: unknown, key = "", parentKey = ""): unknown {
  if (value === null || value === "" || value === DEFAULTS.get(key)) return undefined;
  if (Array.isArray(value)) {
    // An empty item holds a position, as an empty argument does.
    return value.length > 0 ? value.map((item) => normalised(item) ?? null) : undefined;
  }
  if (typeof value === "object") {
    const fields = Object.entries(value)
      .map(([name, field]): [string, unknown] => [name, normalised(field, name, key)])
      .filter(([, field]) => field !== undefined);
    return fields.length > 0 ? fields.sort(([a], [b]) => (a < b ? -1 : 1)) : undefined;
  }
  const isQuantity = parentKey === "requests" || parentKey === "limits" || key === "sizeLimit";
  return isQuantity && typeof value === "string" ? (parseQuantity(value) ?? value) : value;
}

const hashes = new WeakMap<JobSpec, string>();

export function templateHash(jobTargetRef: JobSpec): string {
  const hash = hashes.get(jobTargetRef) ?? HASH_VERSION + hashOf(normalised(jobTargetRef) ?? null);
  hashes.set(jobTargetRef, hash);
  return hash;
}

/**
 * Jobs are numbered in order. Whoever repeats a decision, after a timeout, a crash or a lagging watch, or as
 * a second leader, arrives at the same names, and the API server turns the repeats away.
 */
export function jobNamePrefix({ metadata }: KubeObject): string {
  // Short enough for the host names of an Indexed Job. The UID tells a re-created ScaledJob from its predecessor.
  return `${cutName(metadata.name, 40)}-${metadata.uid?.slice(0, 6)}-`;
}

export function sequenceOf(prefix: string, jobName: string): number {
  const digits = jobName.startsWith(prefix) ? jobName.slice(prefix.length) : "";
  return /^\d{1,12}$/.test(digits) ? Number(digits) : 0;
}

export function buildJob(
  object: KubeObject,
  jobTargetRef: JobSpec,
  name: string,
): KubeObject & { spec: object } {
  const { name: scaledJob, namespace, annotations, generation } = object.metadata;
  const { template } = jobTargetRef;
  const label = { [SCALED_JOB_LABEL]: scaledJob };
  return {
    apiVersion: JOB.apiVersion,
    kind: JOB.kind,
    metadata: {
      name,
      namespace,
      labels: { ...inheritedLabels(object, scaledJob, JOB_EXCLUDED_LABELS), ...label },
      annotations: {
        ...annotations,
        [GENERATION_ANNOTATION]: String(generation),
        [HASH_ANNOTATION]: templateHash(jobTargetRef),
      },
      ownerReferences: [ownerReferenceTo(SCALED_JOB, object)],
    },
    spec: {
      ...jobTargetRef,
      template: {
        ...template,
        metadata: {
          ...template.metadata,
          generateName: `${scaledJob}-`,
          labels: { ...template.metadata?.labels, ...label },
        },
        spec: { ...template.spec, restartPolicy: template.spec?.restartPolicy || "OnFailure" },
      },
    },
  };
}
