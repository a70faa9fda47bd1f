// One rule of prometheus-adapter's configuration, checked and ready for use.
import { messageOf } from "../../scalers/contract/index.js";
import { type FieldPath, formatPath, type Problem, problem } from "../../scalers/contract/problem.js";
import { groupOf, type Kind, NAMESPACE } from "../resources/kinds.js";
import { compileNaming, type Naming } from "./naming.js";
import { LABEL_NAME, SERIES_NAME } from "./promql.js";
import { builtInKind, isNameOf } from "./resource-names.js";
import type { RuleSpec } from "./schema.js";
import { parseTemplate, render, type Template, usesField } from "./template.js";

export interface Rule {
  /** Its place in the file, such as `rules[2]`. */
  title: string;
  path: FieldPath;
  seriesQuery: string;
  nameOf: Naming;
  /** The one name that it can publish, if the file alone tells. */
  onlyName?: string;
  metricsQuery: Template;
  /** False if an external rule's queries leave out the namespace. */
  namespaced: boolean;
  /** The labels that name an object of this kind. */
  labelsOf(kind: Kind): string[];
}

const QUERY_FIELDS = {
  Series: "text",
  LabelMatchers: "text",
  LabelValuesByName: "map",
  GroupBy: "text",
  GroupBySlice: "list",
} as const;

function parseLabelTemplate(source: string): Template {
  const template = parseTemplate(source, { Resource: "text", Group: "text" });
  if (!usesField(template, "Resource")) throw new Error("must use <<.Resource>>");
  return template;
}

const mentions = (promql: string, label: string): boolean => promql.split(/\W+/).includes(label);

function labelsOf(
  { seriesQuery, resources: { overrides } }: RuleSpec,
  template: Template | undefined,
  kind: Kind,
): string[] {
  const overriding = Object.entries(overrides).flatMap(([label, name]) =>
    isNameOf(kind, name) ? label : [],
  );
  // Rules often share overrides for two spellings of a label, and seriesQuery tells which of them its series have.
  const asked = overriding.filter((label) => mentions(seriesQuery, label));
  if (overriding.length > 0 || !template) return kind === NAMESPACE && asked.length > 0 ? asked : overriding;
  const Group = groupOf(kind.apiVersion).replace(/[.-]/g, "_");
  const label = render(template, { Resource: kind.kind.toLowerCase(), Group });
  return LABEL_NAME.test(label) && !Object.hasOwn(overrides, label) ? [label] : [];
}

function onlyNameOf({ seriesQuery, name }: RuleSpec, nameOf: Naming): string | undefined {
  const series = /__name__\s*=\s*"([^"]*)"/.exec(seriesQuery)?.[1] ?? seriesQuery.split("{")[0]?.trim() ?? "";
  if (SERIES_NAME.test(series)) return nameOf(series) ?? "";
  return name.as !== "" && !name.as.includes("$") ? name.as : undefined;
}

/** What is valid, and yet cannot work as its author meant. */
function trapsOf(rule: Rule, spec: RuleSpec, isExternal: boolean): [FieldPath, string, string][] {
  const { seriesQuery, resources, metricsQuery } = spec;
  const traps: [FieldPath, string, string][] = [];
  if (/^[^{#]*[([]/.test(seriesQuery))
    traps.push([
      ["seriesQuery"],
      "is no series selector, so Prometheus lists nothing for it",
      "keep the name and the labels here, and the rest in metricsQuery",
    ]);
  if (rule.onlyName === "")
    traps.push([
      ["name"],
      "publishes no name for the series in seriesQuery",
      "check name.matches, and write $1_x as ${1}_x",
    ]);
  for (const [label, { group, resource }] of Object.entries(resources.overrides)) {
    if (!group && !builtInKind(resource))
      traps.push([
        ["resources", "overrides", label],
        `names ${resource}, which is no built-in resource`,
        "correct it, or add its group",
      ]);
  }
  const [label, another] = rule.labelsOf(NAMESPACE);
  if (!rule.namespaced) return traps;
  if (isExternal && !label)
    traps.push([["resources"], "has no label for the namespace, so every query fails", NO_NAMESPACE_REMEDY]);
  if (another)
    traps.push([
      ["resources", "overrides"],
      `has both ${label} and ${another} for the namespace, and only ${label} is used`,
      "keep the one that the series have",
    ]);
  // A result is kept to its namespace by its label, which an aggregation drops.
  const isConfined = ["LabelMatchers", label ?? ""].some((word) => mentions(metricsQuery, word));
  if (label && !isConfined && /\b(sum|avg|min|max|count)\b/i.test(metricsQuery))
    traps.push([
      ["metricsQuery"],
      "combines the series of every namespace",
      `add <<.LabelMatchers>> to its selectors${isExternal ? ", or set resources.namespaced: false" : ""}`,
    ]);
  return traps;
}

export const NO_NAMESPACE_REMEDY =
  "map one in resources.overrides or, in an external rule, set resources.namespaced: false";

/** There is no rule if any of the problems is an error. */
export function compileRule(
  spec: RuleSpec,
  at: FieldPath,
  isExternal: boolean,
): { rule?: Rule; problems: Problem[] } {
  const problems: Problem[] = [];
  function attempt<T>(field: FieldPath, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      const path = [...at, ...field];
      problems.push(problem("invalid", path, `${formatPath(path)}: ${messageOf(error)}`));
      return undefined;
    }
  }
  const { seriesQuery, resources } = spec;
  const nameOf = compileNaming(spec, attempt);
  const metricsQuery = attempt(["metricsQuery"], () => parseTemplate(spec.metricsQuery, QUERY_FIELDS));
  const template = resources.template
    ? attempt(["resources", "template"], () => parseLabelTemplate(resources.template))
    : undefined;
  for (const label of Object.keys(resources.overrides)) {
    attempt(["resources", "overrides", label], () => {
      if (!LABEL_NAME.test(label)) throw new Error("this is not the name of a Prometheus label");
    });
  }
  if (!nameOf || !metricsQuery || problems.length > 0) return { problems };

  const rule: Rule = {
    title: formatPath(at),
    path: at,
    seriesQuery,
    nameOf,
    onlyName: onlyNameOf(spec, nameOf),
    metricsQuery,
    namespaced: resources.namespaced || !isExternal,
    labelsOf: (kind) => labelsOf(spec, template, kind),
  };
  for (const [field, predicate, remedy] of trapsOf(rule, spec, isExternal))
    problems.push(
      problem("trap", [...at, ...field], `${formatPath([...at, ...field])} ${predicate}`, { remedy }),
    );
  return { rule, problems };
}
