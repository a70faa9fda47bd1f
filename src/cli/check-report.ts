// A check's report as text.
import { counted } from "../base/counted.js";
import type { Entry, Place, Report, Verdict } from "../diagnosis/check/report.js";
import { describeReference } from "../sources/source.js";
import { describePlan } from "./check-plan.js";

const VERDICTS: Record<Verdict, string> = {
  supported: "supported",
  different: "different from KEDA",
  unsupported: "unsupported",
  invalid: "invalid",
};

const prefixOf = ({ file, line }: Place): string =>
  file === undefined ? "" : `${file}${line === undefined ? "" : `:${line}`}: `;

function describeEntry(entry: Entry, indent: string): string[] {
  const { severity, file, field, message, remedy } = entry;
  // With no line to point at, the field says where.
  const where = file === undefined && field ? `${field}: ` : prefixOf(entry);
  return [`${indent}${where}${severity}: ${message}`, ...(remedy ? [`${indent}  ${remedy}`] : [])];
}

export function describeReport(
  { findings, objects, summary, plan }: Report,
  subject: string | undefined,
): string[] {
  const ofObjects = objects.flatMap((object) => [
    `${prefixOf(object)}${describeReference({ apiVersion: "", ...object })}: ${VERDICTS[object.verdict]}${object.source ? ` (from ${object.source})` : ""}`,
    ...object.findings.flatMap((entry) => describeEntry(entry, "  ")),
  ]);
  const verdicts = (Object.keys(VERDICTS) as Verdict[])
    .filter((verdict) => summary[verdict] > 0)
    .map((verdict) => `${summary[verdict]} ${VERDICTS[verdict]}`);
  const total =
    objects.length > 0
      ? `${counted(objects.length, "object")}: ${verdicts.join(", ")}. `
      : subject
        ? `Found no ExternalMetric, KEDA object or HPA with an external metric in ${subject}. `
        : "";
  return [
    ...[ofObjects, findings.flatMap((entry) => describeEntry(entry, ""))].flatMap((block) =>
      block.length > 0 ? [...block, ""] : [],
    ),
    `${total}${counted(summary.errors, "error")}, ${counted(summary.warnings, "warning")}.`,
    ...(plan ? describePlan(plan) : []),
  ];
}
