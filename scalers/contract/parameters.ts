// Reads a trigger's text through a scaler's declaration. The problems' paths start at the trigger.
import { type Problem, problem } from "./problem.js";
import type { Parameter, Scaler, Source, TriggerContext } from "./scaler.js";
import { didYouMean } from "./spelling.js";

export const ENV_SUFFIX = "FromEnv";

export interface ParameterSources {
  series: TriggerContext["series"];
  metadata: Readonly<Record<string, string>>;
  auth: Readonly<Record<string, string>>;
  /** The workload's variables, by name. */
  env: Readonly<Record<string, string>>;
}

export interface ParsedParameters {
  /** Every parameter that parsed, even when others did not. */
  values: Record<string, unknown>;
  /** Where each parameter that is set was found, and its text. */
  given: Record<string, { text: string; source: Source }>;
  errors: Problem[];
  warnings: Problem[];
  /** Optional parameters whose variable is not set. They are errors only if the trigger cannot do without. */
  unset: Problem[];
  secrets: string[];
}

// KEDA stopped reading this key, and charts still write it. It never changed what is measured.
export const RETIRED_KEY = "metricName";

export const sourcesOf = (parameter: Parameter): readonly Source[] => parameter.from ?? ["metadata"];

export const spellingsOf = (name: string, parameter: Parameter): string[] => [
  name,
  ...(parameter.aliases ?? []),
];

export function textAt(record: Readonly<Record<string, string>>, key: string): string | undefined {
  return (Object.hasOwn(record, key) && record[key]?.trim()) || undefined;
}

function whereItBelongs(name: string, parameter: Parameter): string {
  const places: Record<Source, string> = {
    metadata: `metadata.${name}`,
    auth: `the TriggerAuthentication parameter "${name}"`,
    env: `metadata.${name}${ENV_SUFFIX}`,
  };
  return sourcesOf(parameter)
    .map((source) => places[source])
    .join(" or ");
}

interface Lookup {
  found?: { text: string; source: Source };
  unset?: Problem;
}

function find(name: string, parameter: Parameter, { metadata, auth, env }: ParameterSources): Lookup {
  let unset: Problem | undefined;
  for (const source of sourcesOf(parameter)) {
    for (const spelling of spellingsOf(name, parameter)) {
      const key = source === "env" ? textAt(metadata, spelling + ENV_SUFFIX) : spelling;
      if (key === undefined) continue;
      const text = textAt({ metadata, auth, env }[source], key);
      if (text !== undefined) return { found: { text, source } };
      if (source !== "env" || Object.hasOwn(env, key)) continue;
      const message = `metadata.${spelling}${ENV_SUFFIX} names ${key}, which the workload's container does not set`;
      unset = problem("reference", ["metadata", spelling + ENV_SUFFIX], message);
    }
  }
  return { unset };
}

function strayKeys(scaler: Scaler, metadata: ParameterSources["metadata"]): Problem[] {
  const accepted = new Set<string>();
  const elsewhere = new Map<string, string>();
  for (const [name, parameter] of Object.entries(scaler.parameters)) {
    for (const spelling of spellingsOf(name, parameter)) {
      for (const [source, key] of [
        ["metadata", spelling],
        ["env", spelling + ENV_SUFFIX],
      ] as const) {
        if (sourcesOf(parameter).includes(source)) accepted.add(key);
        else elsewhere.set(key, whereItBelongs(name, parameter));
      }
    }
  }
  const isRefused = (key: string): boolean =>
    Object.keys(scaler.unsupported ?? {}).some((name) => key === name || key === name + ENV_SUFFIX);
  return Object.keys(metadata)
    .filter((key) => !accepted.has(key) && key !== RETIRED_KEY && !isRefused(key) && textAt(metadata, key))
    .map((key) => {
      const place = elsewhere.get(key);
      const why =
        place === undefined
          ? `is unknown and ignored${didYouMean(key, accepted)}`
          : `is not read; it belongs in ${place}`;
      return problem("ignored", ["metadata", key], `metadata.${key} ${why}`, { cause: "unknown" });
    });
}

/** A variable that no parameter takes is not looked up, so neither its Secret nor the workload is needed. */
export function withoutUnreadVariables(
  scaler: Scaler,
  metadata: ParameterSources["metadata"],
): Record<string, string> {
  const read = Object.entries(scaler.parameters)
    .filter(([, parameter]) => sourcesOf(parameter).includes("env"))
    .flatMap(([name, parameter]) => spellingsOf(name, parameter).map((spelling) => spelling + ENV_SUFFIX));
  const isRead = (key: string): boolean =>
    scaler.passesMetadataOn || !key.endsWith(ENV_SUFFIX) || read.includes(key);
  return Object.fromEntries(Object.entries(metadata).filter(([key]) => isRead(key)));
}

function unsupportedKeys({ unsupported = {} }: Scaler, { metadata, auth }: ParameterSources): Problem[] {
  return Object.entries(unsupported).flatMap(([name, remedy]) => {
    const key = [name, name + ENV_SUFFIX].find((spelling) => textAt(metadata, spelling));
    if (key === undefined && !textAt(auth, name)) return [];
    const path = key === undefined ? ["authenticationRef"] : ["metadata", key];
    return [problem("unsupported", path, `${name} is not supported`, { remedy, cause: "unknown" })];
  });
}

export function parseParameters(scaler: Scaler, sources: ParameterSources): ParsedParameters {
  const warnings = scaler.passesMetadataOn ? [] : strayKeys(scaler, sources.metadata);
  const errors = unsupportedKeys(scaler, sources);
  const result: ParsedParameters = { values: {}, given: {}, errors, warnings, unset: [], secrets: [] };

  for (const [name, parameter] of Object.entries(scaler.parameters)) {
    const { found, unset } = find(name, parameter, sources);
    if (found) result.given[name] = found;
    if (found && parameter.secret) result.secrets.push(found.text);

    const path = ["metadata", name];
    const fallback = sources.series === "many" ? parameter.externalMetricDefault : undefined;
    const outcome = parameter.schema.safeParse(found?.text ?? fallback);
    if (outcome.success) {
      result.values[name] = outcome.data;
      if (unset) result.unset.push(unset);
    } else if (!found) {
      const remedy = `set ${whereItBelongs(name, parameter)}`;
      errors.push(unset ?? problem("invalid", path, `${name} is required`, { remedy, cause: "missing" }));
    } else {
      const isWritten = found.source === "metadata";
      const quotable = isWritten && !parameter.secret && !found.text.includes("@");
      const got = quotable ? `, not ${JSON.stringify(found.text.slice(0, 80))}` : "";
      const message = `${name} ${outcome.error.issues[0]?.message ?? "is invalid"}${got}`;
      errors.push(problem(isWritten ? "invalid" : "reference", path, message));
    }
  }
  return result;
}
