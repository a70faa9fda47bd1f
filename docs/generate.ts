// Fills each scaler page's parameters, cautions and differences from the scaler's declaration: `npx tsx docs/generate.ts`.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Difference, Parameter, Scaler, Source } from "../scalers/contract/index.js";
import { ENV_SUFFIX, sourcesOf } from "../scalers/contract/parameters.js";
import { allBuiltInScalers } from "../scalers/built-in.js";

const code = (value: string): string => `\`${value}\``;

export function typeOf(schema: z.core.$ZodType): string {
  const description = z.globalRegistry.get(schema)?.description;
  if (description !== undefined) return description;
  if (schema instanceof z.ZodPipe) return typeOf(schema.in);
  const wraps =
    schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wraps ? typeOf(schema.unwrap()) : "text";
}

function asWritten(value: unknown): string {
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.join(",");
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "";
  return Object.entries(value)
    .map((pair) => pair.join("="))
    .join(",");
}

export function defaultOf(scaler: Scaler, { schema, role, externalMetricDefault }: Parameter): string {
  const absent = schema.safeParse(undefined);
  if (!absent.success) return "required";
  const written = asWritten(absent.data ?? (role === "target" ? scaler.defaultTarget : undefined));
  const usual = written && code(written);
  const special = externalMetricDefault && `${code(externalMetricDefault)} in an ExternalMetric`;
  return [usual, special].filter(Boolean).join("; ");
}

function row(scaler: Scaler, name: string, parameter: Parameter): string[] {
  const places: Record<Source, string> = {
    metadata: "metadata",
    auth: "TriggerAuthentication",
    env: code(name + ENV_SUFFIX),
  };
  return [
    [name, ...(parameter.aliases ?? [])].map(code).join(" or "),
    typeOf(parameter.schema),
    defaultOf(scaler, parameter),
    sourcesOf(parameter)
      .map((source) => places[source])
      .join(", "),
    parameter.secret ? "yes" : "",
    parameter.doc,
  ];
}

export function parameterTable(scaler: Scaler): string {
  const head = ["Parameter", "Type", "Default", "Read from, in order", "Secret", "Meaning"];
  const rows = Object.entries(scaler.parameters).map(([name, parameter]) => row(scaler, name, parameter));
  return [head, head.map(() => "-"), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");
}

const bullet = ({ text, remedy }: Difference): string => {
  // A parameter's name keeps its case. Anything else starts a sentence.
  const sentence = text.replace(/^[a-z]+\b(?![_.:-])/, (word) => word[0]?.toUpperCase() + word.slice(1));
  return `- ${sentence}${remedy ? `; ${remedy}` : ""}.`;
};

/** The differences, the parameters that are refused, and what `check` warns of. */
export function differenceList(scaler: Scaler): string {
  const { differences = [], cautions = [], unsupported = {}, parameters } = scaler;
  // A text that starts with a parameter shows it as code.
  const item = ({ text, remedy }: Difference): string =>
    bullet({ text: text.replace(/^\w+/, (word) => (word in parameters ? code(word) : word)), remedy });
  const refused = Object.entries(unsupported).map(([name, remedy]) => ({
    text: `${code(name)} is refused`,
    remedy,
  }));
  const traps = typeof cautions === "function" ? [] : cautions.filter(({ ignored }) => !ignored);
  const list = [...differences, ...refused].map(item).join("\n") || "None.";
  return traps.length === 0
    ? list
    : `${list}\n\n\`check\` points out these traps:\n\n${traps.map(item).join("\n")}`;
}

export const pagePath = (scaler: Scaler): string => join(import.meta.dirname, "scalers", `${scaler.type}.md`);

/** The page as it should be. */
export function generatedPage(scaler: Scaler): string {
  const path = pagePath(scaler);
  const parts = { parameters: parameterTable(scaler), differences: differenceList(scaler) };
  let page = existsSync(path) ? readFileSync(path, "utf8") : "";
  for (const [name, content] of Object.entries(parts)) {
    const [opening, closing] = [`<!-- ${name}:start -->`, `<!-- ${name}:end -->`];
    const [start, end] = [page.indexOf(opening), page.indexOf(closing)];
    if (start < 0 || end < start)
      throw new Error(`${path} must exist and hold ${opening} and then ${closing}`);
    page = `${page.slice(0, start)}${opening}\n\n${content}\n\n${page.slice(end)}`;
  }
  return page;
}

if (process.argv[1] === import.meta.filename) {
  for (const scaler of await allBuiltInScalers()) {
    try {
      writeFileSync(pagePath(scaler), generatedPage(scaler));
    } catch (error) {
      console.error(String(error));
      process.exitCode = 1;
    }
  }
}
