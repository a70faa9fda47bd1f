// Parameters that most scalers have.
import type { ZodDefault, ZodOptional } from "zod";
import { decimal, integer, type TextSchema } from "../contract/index.js";

/** It is optional, since an ExternalMetric needs none. `noun` completes "The target …". */
export const target = (
  schema: TextSchema<number>,
  noun = "value",
): { schema: ZodOptional<TextSchema<number>>; role: "target"; doc: string } => ({
  schema: schema.optional(),
  role: "target",
  doc: `The target ${noun}.`,
});

/** `noun` completes "Active above this …". */
export const activation = (
  schema: TextSchema<number>,
  noun = "value",
): { schema: ZodDefault<TextSchema<number>>; role: "activation"; doc: string } => ({
  schema: schema.default(0),
  role: "activation",
  doc: `Active above this ${noun}.`,
});

/** KEDA's usual names in a scaler that runs the user's query. */
export const thresholdParameters = {
  threshold: target(decimal()),
  activationThreshold: activation(decimal()),
};

export const integerFrom = (least: number): TextSchema<number> =>
  integer().refine(
    (value) => value >= least,
    least === 0 ? "must be 0 or more" : `must be at least ${least}`,
  );
