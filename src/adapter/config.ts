// Reads --adapter-config: the adapter's own file, the ConfigMap that holds it, or the values of its chart.
import { isNode } from "yaml";
import { messageOf } from "../../scalers/contract/index.js";
import {
  type FieldPath,
  fieldProblem,
  isError,
  type Problem,
  problem,
} from "../../scalers/contract/problem.js";
import { parseDuration } from "../../scalers/contract/values.js";
import { CONFIG_MAP } from "../resources/kinds.js";
import { parseFields } from "../resources/validation.js";
import { readText } from "../sources/manifest-files.js";
import { isRecord, objectsIn, withoutNulls } from "../sources/manifest-values.js";
import { faultIn, MAX_ALIASES, parseYaml, TOO_LARGE, type YamlDocument } from "../sources/yaml-text.js";
import { compileRule, type Rule } from "./rule.js";
import { CHART_KEYS, configSchema, defaultRules, type RuleSpec, valuesSchema } from "./schema.js";

export interface AdapterConfig {
  rules: Rule[];
  externalRules: Rule[];
  /** Only a chart's values have these two. */
  prometheusUrl?: string;
  relistMs?: number;
}

export interface ParsedConfig {
  /** Absent if any problem is an error. */
  config?: AdapterConfig;
  problems: (Problem & { line?: number })[];
}

const CONFIG_MAP_KEY = "config.yaml";
const SUBCHART_KEY = "prometheus-adapter";

function compile(specs: RuleSpec[], at: FieldPath, isExternal: boolean, problems: Problem[]): Rule[] {
  return specs.flatMap((spec, index) => {
    const compiled = compileRule(spec, [...at, index], isExternal);
    problems.push(...compiled.problems);
    return compiled.rule ?? [];
  });
}

const resourceRulesProblems = (path: FieldPath, rules: object): Problem[] =>
  Object.keys(rules).length === 0
    ? []
    : [fieldProblem("ignored", path, "is not served", { remedy: "run metrics-server for cpu and memory" })];

function fromConfig(value: unknown): ParsedConfig {
  const { spec, problems = [] } = parseFields(configSchema, withoutNulls(value), []);
  if (!spec) return { problems };
  problems.push(...resourceRulesProblems(["resourceRules"], spec.resourceRules));
  const rules = compile(spec.rules, ["rules"], false, problems);
  return {
    config: { rules, externalRules: compile(spec.externalRules, ["externalRules"], true, problems) },
    problems,
  };
}

function fromValues(value: Record<string, unknown>): ParsedConfig {
  const { spec, problems = [] } = parseFields(valuesSchema, withoutNulls(value), []);
  if (!spec) return { problems };
  const { rules, prometheus, metricsRelistInterval, extraArguments } = spec;
  if (rules.existing) {
    const remedy = `give that ConfigMap: kubectl get configmap ${rules.existing} -o yaml`;
    problems.push(
      fieldProblem("invalid", ["rules", "existing"], "says that the rules are elsewhere", { remedy }),
    );
  }
  if (extraArguments.some((argument) => /^--(prometheus|metrics)-/.test(argument)))
    problems.push(
      fieldProblem("ignored", ["extraArguments"], "is not read", { remedy: "give those flags to Plimsoll" }),
    );
  problems.push(...resourceRulesProblems(["rules", "resource"], rules.resource));
  const relistMs = parseDuration(metricsRelistInterval);
  if (!relistMs)
    problems.push(fieldProblem("invalid", ["metricsRelistInterval"], "must be a duration, such as 1m"));

  // To Helm, a null takes the chart's own `default: true` away.
  const hasDefaults = rules.default && !(isRecord(value.rules) && value.rules.default === null);
  const hasPort = prometheus.port && !(isRecord(value.prometheus) && value.prometheus.port === null);
  const config = {
    rules: [
      ...compile(hasDefaults ? defaultRules() : [], ["rules", "default"], false, problems),
      ...compile(rules.custom, ["rules", "custom"], false, problems),
    ],
    externalRules: compile(rules.external, ["rules", "external"], true, problems),
    prometheusUrl: `${prometheus.url}${hasPort ? `:${prometheus.port}` : ""}${prometheus.path}`,
    relistMs,
  };
  return { config, problems };
}

const isValues = (value: Record<string, unknown>): boolean =>
  isRecord(value.rules) || (!Array.isArray(value.rules) && CHART_KEYS.some((key) => key in value));

/** The line of a field, or of the nearest enclosing one that is there. */
function lineOf(parsed: YamlDocument, path: FieldPath): number {
  const node: unknown = parsed.document.getIn(path, true);
  if (isNode(node) || path.length === 0) return parsed.lineAt((isNode(node) && node.range?.[0]) || 0);
  return lineOf(parsed, path.slice(0, -1));
}

const refusal = (message: string, line?: number): ParsedConfig => ({
  problems: [{ ...problem("invalid", [], message), line }],
});

/** `examine` finds more problems with a rule, which do not keep it from running. */
export function parseAdapterConfig(text: string, examine?: (rule: Rule) => Problem[]): ParsedConfig {
  const documents = parseYaml(text);
  if (!documents) return refusal(TOO_LARGE);
  const [fault] = documents.flatMap((parsed) => faultIn(parsed) ?? []);
  if (fault) return refusal(fault.message, fault.line);

  const found = documents.flatMap((parsed) =>
    [...objectsIn(parsed.document.toJS({ maxAliasCount: MAX_ALIASES }))].map(([value, at]) => ({
      value,
      lineOf: (path: FieldPath) => lineOf(parsed, [...at, ...path]),
    })),
  );
  const configMaps = found.flatMap(({ value: { kind, data }, lineOf }) => {
    if (kind !== CONFIG_MAP.kind || !isRecord(data)) return [];
    const keys = Object.keys(data);
    const key = keys.length === 1 && found.length === 1 ? keys.join() : CONFIG_MAP_KEY;
    return typeof data[key] === "string" ? [{ inner: data[key], firstLine: lineOf(["data", key]) }] : [];
  });
  const [configMap, only] = [configMaps[0], found[0]];
  if (configMap && configMaps.length === 1) {
    const { config, problems } = parseAdapterConfig(configMap.inner, examine);
    return {
      config,
      problems: problems.map((each) => ({ ...each, line: configMap.firstLine + (each.line ?? 0) })),
    };
  }
  // A file is empty for a moment while an editor saves it, and that must not take every rule away.
  if (!only) return refusal("the file holds no rules");
  if (found.length > 1 || "kind" in only.value)
    return refusal(`the file must hold one configuration, or one ConfigMap with the key ${CONFIG_MAP_KEY}`);

  const subchart = only.value[SUBCHART_KEY];
  const { config, problems } = isRecord(subchart)
    ? fromValues(subchart)
    : isValues(only.value)
      ? fromValues(only.value)
      : fromConfig(only.value);
  const at = isRecord(subchart) ? [SUBCHART_KEY] : [];
  const further = config && examine ? [...config.rules, ...config.externalRules].flatMap(examine) : [];
  return {
    config: problems.some(isError) ? undefined : config,
    problems: [...problems, ...further].map((each) => ({
      ...each,
      line: only.lineOf([...at, ...each.path]),
    })),
  };
}

/** Never rejects. */
export async function readAdapterConfig(
  file: string,
  examine?: (rule: Rule) => Problem[],
): Promise<ParsedConfig> {
  try {
    return parseAdapterConfig(await readText(file), examine);
  } catch (error) {
    return refusal(`cannot read the file: ${messageOf(error)}`);
  }
}
