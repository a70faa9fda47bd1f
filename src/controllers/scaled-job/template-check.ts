// Asks the API server what it makes of a Job template, so that a mistake is named before work arrives.
import { ApiError, hasStatus } from "../../kube/errors.js";
import type { ScaledJobSpec, TemplateCheck } from "../../resources/scaled-job.js";
import { isReportable, type ObjectWriter } from "../runtime/object-writer.js";
import { trialCreation } from "./job-writes.js";

/** Any other refusal, such as a quota's or a failing webhook's, says nothing of the template. */
const MISTAKES = ["BadRequest", "Invalid"];

export async function checkTemplate(writer: ObjectWriter, spec: ScaledJobSpec): Promise<TemplateCheck> {
  const trial = { ...trialCreation(writer, spec), isOptional: true, expects: () => true };
  const mistakeUnder = (fieldValidation: "Strict" | "Ignore"): Promise<string | undefined> =>
    writer.write("check the Job template", { ...trial, query: { fieldValidation, dryRun: "All" } }).then(
      () => undefined,
      (error: unknown) => {
        if (error instanceof ApiError && MISTAKES.includes(error.reason)) return error.message;
        if (isReportable(error) || hasStatus(error, 409)) return undefined;
        throw error;
      },
    );
  const { generation } = writer.object.metadata;
  const strict = await mistakeUnder("Strict");
  if (strict === undefined) return { generation };
  // Jobs are created without the strict check, so what only that refuses does not stop them.
  const error = await mistakeUnder("Ignore");
  const warning = `spec.jobTargetRef: Jobs start without the fields that Kubernetes does not know: ${strict}`;
  if (error === undefined) {
    writer.event("Warning", "UnknownJobField", warning);
    return { generation, warning };
  }
  return { generation, error: `spec.jobTargetRef: ${error}` };
}
