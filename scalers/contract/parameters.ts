// Reads a trigger's text through a scaler's declaration.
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

export interface ParameterProblem {
  kind: "missing" | "invalid" | "misplaced" | "unknown";
  /** The metadata key or the parameter's name. */
  key: string;
  message: string;
}

export interface ParsedParameters {
  /** Every parameter that parsed, even when others did not. */
  values: Record<string, unknown>;
  errors: ParameterProblem[];
  warnings: ParameterProblem[];
  secrets: string[];
}

export const sourcesOf = (parameter: Parameter): readonly Source[] => parameter.from ?? ["metadata"];

const spellingsOf = (name: string, parameter: Parameter): string[] => [name, ...(parameter.aliases ?? [])];

function textAt(record: Readonly<Record<string, string>>, key: string): string | undefined {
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

type Found = { text: string; source: Source } | { unsetVariable: string } | undefined;

function find(name: string, parameter: Parameter, { metadata, auth, env }: ParameterSources): Found {
  let unsetVariable: string | undefined;
  for (const source of sourcesOf(parameter)) {
    for (const spelling of spellingsOf(name, parameter)) {
      const key = source === "env" ? textAt(metadata, spelling + ENV_SUFFIX) : spelling;
      if (key === undefined) continue;
      const text = textAt({ metadata, auth, env }[source], key);
      if (text !== undefined) return { text, source };
      if (source === "env" && !Object.hasOwn(env, key)) unsetVariable = key;
    }
  }
  return unsetVariable === undefined ? undefined : { unsetVariable };
}

function strayKeys(scaler: Scaler, metadata: ParameterSources["metadata"]): ParameterProblem[] {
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
  return Object.keys(metadata)
    .filter((key) => !accepted.has(key))
    .map((key) => {
      const place = elsewhere.get(key);
      return place === undefined
        ? {
            kind: "unknown",
            key,
            message: `metadata.${key} is unknown and ignored${didYouMean(key, accepted)}`,
          }
        : { kind: "misplaced", key, message: `metadata.${key} is not read; it belongs in ${place}` };
    });
}

export function parseParameters(scaler: Scaler, sources: ParameterSources): ParsedParameters {
  const warnings = scaler.passesMetadataOn ? [] : strayKeys(scaler, sources.metadata);
  const result: ParsedParameters = { values: {}, errors: [], warnings, secrets: [] };

  for (const [name, parameter] of Object.entries(scaler.parameters)) {
    const found = find(name, parameter, sources);
    if (found && "unsetVariable" in found) {
      const key = name + ENV_SUFFIX;
      const message = `metadata.${key} names ${found.unsetVariable}, which the workload's container does not set`;
      result.errors.push({ kind: "missing", key, message });
      continue;
    }
    if (found && parameter.secret) result.secrets.push(found.text);

    const fallback = sources.series === "many" ? parameter.externalMetricDefault : undefined;
    const outcome = parameter.schema.safeParse(found?.text ?? fallback);
    if (outcome.success) {
      result.values[name] = outcome.data;
    } else if (!found) {
      const message = `${name} is required; set ${whereItBelongs(name, parameter)}`;
      result.errors.push({ kind: "missing", key: name, message });
    } else {
      const quotable = found.source === "metadata" && !parameter.secret && !found.text.includes("@");
      const got = quotable ? `, not ${JSON.stringify(found.text.slice(0, 80))}` : "";
      const message = `${name} ${outcome.error.issues[0]?.message ?? "is invalid"}${got}`;
      result.errors.push({ kind: "invalid", key: name, message });
    }
  }
  return result;
}
