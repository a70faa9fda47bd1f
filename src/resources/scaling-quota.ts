import { z } from "zod";
import { fieldProblem, type Problem } from "../../scalers/contract/problem.js";
import { parseDecimal } from "../../scalers/contract/values.js";
import { parseQuantity } from "../../scalers/kit/quantity.js";
import { PRIORITY, REPLICA_COST } from "./annotations.js";
import { conditions, requiredText, scalarText } from "./fields.js";
import { CLUSTER_SCALING_QUOTA, SCALING_QUOTA } from "./kinds.js";
import { labelSelector, labelSelectorProblems } from "./label-selector.js";
import type { KubeObject, Manifest } from "./object.js";
import { AGE_COLUMN, column, conditionColumn, type Resource } from "./validation.js";

const MAX_PRIORITIES = 50;

const priority = z.object({
  priority: z.int().describe("The higher is served first."),
  namespaceSelector: labelSelector.optional().describe("The namespaces. The default is all."),
  selector: labelSelector.optional().describe("The members. A tenant can give its own any label."),
});

const clusterSpec = z.object({
  selector: labelSelector.describe("The ScaledObjects and ScaledJobs. {} is all."),
  namespaceSelector: labelSelector.optional().describe("The namespaces. The default is all."),
  limit: scalarText().describe("The most that their replicas may cost together, such as 8 or 64Gi."),
  resource: requiredText()
    .optional()
    .describe("A replica costs what its pod requests of this, such as nvidia.com/gpu."),
  priorities: z
    .array(priority)
    .max(MAX_PRIORITIES, `has more than the limit of ${MAX_PRIORITIES} entries`)
    .optional()
    .describe("The first that selects a member gives its priority. The default is 0."),
});

const member = z.object({
  name: z.string().describe("Its kind, namespace and name."),
  wants: z.int(),
  has: z.int(),
  share: z.int().describe("The count that it may grow to."),
  holds: z
    .int()
    .optional()
    .describe("What stays reserved above its share, until it is known to have shrunk."),
  cost: z.number().optional().describe("Of one replica, unless that is 1."),
});

const status = z.object({
  observedGeneration: z.int().optional(),
  conditions,
  used: z.string().optional().describe("What the members' replicas cost."),
  demand: z.string().optional().describe("What they would cost with no quota."),
  members: z.array(member).optional().describe("A member grows only after its share is stored here."),
});

export type QuotaSpec = z.output<typeof clusterSpec>;
export type QuotaStatus = z.output<typeof status>;
export type MemberStatus = z.output<typeof member>;
export type Quota = Manifest<QuotaStatus>;

/** A ResourceQuota has other names. Under one of those every replica would cost nothing. */
function resourceProblems(resource: string | undefined): Problem[] {
  if (resource === undefined) return [];
  const name = resource.replace(/^(requests|limits)\./, "");
  const isRequestable = /^(cpu|memory|ephemeral-storage|hugepages-\S+|\S+\.\S+\/\S+)$/.test(name);
  if (isRequestable && name === resource) return [];
  const predicate = isRequestable
    ? `must be the name that a pod requests: ${name}`
    : "must be what a pod requests, such as cpu, memory or nvidia.com/gpu; to count replicas, leave it out";
  return [fieldProblem("invalid", ["spec", "resource"], predicate)];
}

function problems(spec: QuotaSpec): Problem[] {
  const limit = parseQuantity(spec.limit.trim());
  const selecting = [spec, ...(spec.priorities ?? [])].flatMap(
    ({ selector = {}, namespaceSelector = {} }, index) => {
      const at = index === 0 ? ["spec"] : ["spec", "priorities", index - 1];
      return [
        ...labelSelectorProblems(selector, [...at, "selector"]),
        ...labelSelectorProblems(namespaceSelector, [...at, "namespaceSelector"]),
      ];
    },
  );
  const others = [...selecting, ...resourceProblems(spec.resource)];
  if (limit !== undefined && limit >= 0 && limit <= 1e15) return others;
  return [
    ...others,
    fieldProblem("invalid", ["spec", "limit"], "must be a quantity from 0 to 1P, such as 8 or 64Gi"),
  ];
}

const shared = {
  status,
  problems,
  columns: [
    column("Limit", ".spec.limit"),
    column("Used", ".status.used"),
    column("Demand", ".status.demand"),
    column("Resource", ".spec.resource"),
    ...["Ready", "Exceeded"].map(conditionColumn),
    AGE_COLUMN,
  ],
};

export const scalingQuotas: Resource<QuotaSpec> = {
  ...SCALING_QUOTA,
  ...shared,
  description: "Shares a limit between ScaledObjects and ScaledJobs in its namespace.",
  shortNames: ["squota"],
  spec: clusterSpec.omit({ namespaceSelector: true, priorities: true }),
};

export const clusterScalingQuotas: Resource<QuotaSpec> = {
  ...CLUSTER_SCALING_QUOTA,
  ...shared,
  description: "Shares a limit between ScaledObjects and ScaledJobs in many namespaces.",
  shortNames: ["csquota"],
  spec: clusterSpec,
};

export const QUOTA_KINDS = [scalingQuotas, clusterScalingQuotas];

/** Helm renders an unset value as an empty one. */
const annotationOf = ({ metadata }: KubeObject, name: string): string | undefined =>
  metadata.annotations?.[name]?.trim() || undefined;

/** Both are `undefined` for text that is not valid. */
export const priorityOf = (member: KubeObject): number | undefined =>
  parseDecimal(annotationOf(member, PRIORITY) ?? "0");

export function replicaCostOf(member: KubeObject): number | undefined {
  const cost = parseQuantity(annotationOf(member, REPLICA_COST) ?? "1");
  return cost !== undefined && cost >= 0.001 && cost <= 1e15 ? cost : undefined;
}

/** Only warnings, since these annotations matter only under a quota, which keeps such a member at its count. */
export function quotaAnnotationProblems(member: KubeObject): Problem[] {
  const about = (name: string, predicate: string): Problem =>
    fieldProblem("trap", ["metadata", "annotations", name], predicate);
  return [
    ...(priorityOf(member) === undefined ? [about(PRIORITY, 'must be a number, such as "10"')] : []),
    ...(replicaCostOf(member) === undefined
      ? [about(REPLICA_COST, 'must be a quantity of at least 0.001, such as "5"')]
      : []),
  ];
}
