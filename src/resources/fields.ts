// Building blocks of the custom resources' schemas. The `x-kubernetes-*` notes go into the generated CRDs.
import { z } from "zod";

export interface CelRule {
  rule: string;
  message: string;
  optionalOldSelf?: boolean;
}

export const celRules = (...rules: CelRule[]): Record<string, unknown> => ({
  "x-kubernetes-validations": rules,
});

const INT32_MAX = 2 ** 31 - 1;

export const count = (minimum = 0): z.ZodNumber => z.int().min(minimum).max(INT32_MAX);

export const requiredText = (): z.ZodString => z.string().min(1, "must not be empty");

/** People write `threshold: 10` as often as `threshold: "10"`. */
export const scalarText = (): z.ZodType<string, string | number | boolean> =>
  z.union([z.string(), z.number(), z.boolean()], "must be text, a number, true or false").transform(String);

/** Stored and passed on as written. */
export const opaqueObject = (): z.ZodType<Record<string, unknown>> => z.looseObject({});

export const conditions = z
  .array(
    z.object({
      type: z.string(),
      status: z.enum(["True", "False", "Unknown"]),
      reason: z.string().optional(),
      message: z.string().optional(),
    }),
  )
  .optional();
