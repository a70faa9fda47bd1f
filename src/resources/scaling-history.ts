// An autoscaler's last changes. They have an object of their own, which no replica watches, so they take no memory,
// start no run, are copied to no HPA or Job, and are out of reach of KEDA's CRDs. No decision ever reads them.
import { z } from "zod";
import { hashOf } from "../base/hash.js";
import { HPA, SCALING_HISTORY } from "./kinds.js";
import { cutName } from "./names.js";
import type { KubeObject } from "./object.js";
import { AGE_COLUMN, column, type Resource } from "./validation.js";

export const MAX_CHANGES = 20;
const LONGEST_NAME = 253;

const metricValue = z.object({
  name: z.string().describe("The trigger's own name, or else its metric's."),
  value: z.number().optional().describe("Absent if it could not be read."),
  estimated: z.boolean().optional().describe("The value is the HPA's average times the replicas."),
  target: z.number().optional(),
  per: z
    .enum(["pod", "Job"])
    .optional()
    .describe("The value is a total, and the target is for each of these."),
  percent: z.boolean().optional().describe("Both are percentages of the pods' requests."),
});

const change = z.object({
  time: z.string(),
  from: z.int().describe("Replicas, or running Jobs."),
  to: z.int(),
  by: z.enum(["HPA", "Plimsoll"]),
  reason: z.string().describe("What decided, as one word."),
  message: z.string(),
  values: z.array(metricValue),
});

const spec = z.object({ changes: z.array(change).max(MAX_CHANGES).describe("The oldest comes first.") });

export type MetricValue = z.output<typeof metricValue>;
export type Change = z.output<typeof change>;

export interface ScalingHistory extends KubeObject {
  spec: z.output<typeof spec>;
}

/** An entry that says that the autoscaler began to fail or recovered. No count changed. */
export const isOfHealth = ({ reason }: Change): boolean => reason === "Failing" || reason === "Recovered";

/** Such as `scaledobject-web`. Autoscalers of different kinds may have the same name. */
export function historyNameOf(kind: string, name: string): string {
  const whole = `${kind === HPA.kind ? "hpa" : kind.toLowerCase()}-${name}`;
  return whole.length <= LONGEST_NAME ? whole : `${cutName(whole, 240)}-${hashOf(whole).slice(0, 8)}`;
}

/** Empty if the history was left by an earlier object of the same name. */
export const changesOf = (history: ScalingHistory | undefined, ownerUid: string | undefined): Change[] =>
  history?.metadata.ownerReferences?.some(({ uid }) => uid === ownerUid) ? history.spec.changes : [];

export const scalingHistories: Resource<ScalingHistory["spec"]> = {
  ...SCALING_HISTORY,
  description:
    "The last changes that an autoscaler made. Plimsoll writes it, and plimsoll history prints it.",
  shortNames: [],
  spec,
  status: z.object({}),
  columns: [
    column("Changed", ".spec.changes[-1:].time", "date"),
    column("To", ".spec.changes[-1:].to", "integer"),
    AGE_COLUMN,
  ],
};
