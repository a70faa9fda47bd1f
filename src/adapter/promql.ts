// Fills a rule's query in. What a caller wrote gets there only as a checked label name or inside a string.
import { MetricError } from "../../scalers/contract/index.js";
import type { Selector } from "../resources/selector.js";
import { render, type Template } from "./template.js";

export const LABEL_NAME = /^[A-Za-z_]\w*$/;
/** OpenTelemetry's names have dots, which are no operator in PromQL. */
export const SERIES_NAME = /^[A-Za-z_:][\w:.]*$/;
/** A template may put a value between quotes of any kind, so it can hold none, and no backslash. */
const PLAIN_VALUE = /^[\w.:@-]*$/;

/** With no values, it stands for every series that has the label. */
export interface Matcher {
  label: string;
  values: readonly string[];
  negated?: boolean;
}

const refuse = (message: string): MetricError => new MetricError("INVALID_ARGUMENT", message);

/**
 * One value as it is, or a regular expression for several. It escapes with `[.]`, since a backslash depends on the
 * quotes.
 */
function textOf(values: readonly string[]): string {
  const odd = values.find((value) => !PLAIN_VALUE.test(value));
  if (odd !== undefined)
    throw refuse(`the name ${JSON.stringify(odd)} may hold only letters, digits, '-', '_', '.', ':' and '@'`);
  return values.length === 1 ? values.join() : values.join("|").replaceAll(".", "[.]");
}

function printMatcher({ label, values, negated }: Matcher): string {
  if (values.length === 0) return `${label}${negated ? "=" : "!="}""`;
  const operator = values.length === 1 ? (negated ? "!=" : "=") : negated ? "!~" : "=~";
  return `${label}${operator}"${textOf(values)}"`;
}

export function matchersOf({ requirements }: Selector): Matcher[] {
  return requirements.map((requirement) => {
    const { key: label, operator } = requirement;
    if (!LABEL_NAME.test(label))
      throw refuse(
        `the selector's key ${label} is no Prometheus label, which has only letters, digits and '_'`,
      );
    if ("bound" in requirement) throw refuse("PromQL cannot compare a label with < or >");
    const values = "values" in requirement ? requirement.values : [];
    return { label, values, negated: operator === "NotIn" || operator === "DoesNotExist" };
  });
}

/** Of two matchers for one label, the later is in `.LabelValuesByName`. So the caller's selector comes first. */
export function fillIn(
  template: Template,
  series: string,
  matchers: readonly Matcher[],
  groupBy?: string,
): string {
  return render(template, {
    Series: series,
    LabelMatchers: matchers.map(printMatcher).join(","),
    LabelValuesByName: new Map(
      matchers.map(({ label, values }) => [
        label,
        values.length === 0 && label === groupBy ? ".+" : textOf(values),
      ]),
    ),
    GroupBy: groupBy ?? "",
    GroupBySlice: groupBy ? [groupBy] : [],
  });
}

/** Narrows a series selector to the series that have the label. */
export function havingLabel(selector: string, label: string): string {
  const matcher = printMatcher({ label, values: [] });
  return selector.includes("{") ? selector.replace("{", `{${matcher},`) : `${selector}{${matcher}}`;
}
