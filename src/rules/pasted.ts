// Text that ends up in a trigger's metadata and should not be there. The paths start at the trigger.
import type { Scaler } from "../../scalers/contract/index.js";
import { fieldProblem, type Problem, type ProblemCode } from "../../scalers/contract/problem.js";

/** Other secret parameters, such as a host, hold a password only sometimes. */
const NAMES_A_SECRET = /(password|token|secret|key)$/i;
const HOLDS_A_PASSWORD = [
  // As in amqp://user:PASSWORD@host and user:PASSWORD@tcp(host).
  /(?:\/\/|^)[^\s:/@]{0,256}:[^\s/@$<{][^\s/@]{0,256}@/,
  /\b(?:password|pwd|SharedAccessKey|AccountKey|api[-_]?key|token)=[^\s;&"'$<{=~]/i,
  /\bAuthorization=\s*(?:Bearer|Basic) +[^\s$<{]/i,
];
const IS_PLACEHOLDER = /^(?:\$[{(]|\{\{|<)/;
const ADAPTER_TEMPLATE = /<<\s*\.(?:Series|LabelMatchers|LabelValuesByName|GroupBy|GroupBySlice)\s*>>/;

function isSecret(scaler: Scaler | undefined, key: string, text: string): boolean {
  if (HOLDS_A_PASSWORD.some((pattern) => pattern.test(text))) return true;
  const isDeclared = scaler?.parameters[key]?.secret === true && NAMES_A_SECRET.test(key);
  return (isDeclared || /password$/i.test(key)) && text.trim() !== "" && !IS_PLACEHOLDER.test(text);
}

export function* pastedTraps(
  metadata: Readonly<Record<string, string>>,
  scaler: Scaler | undefined,
): Iterable<Problem> {
  for (const [key, text] of Object.entries(metadata)) {
    const holds = (code: ProblemCode, what: string, remedy: string): Problem =>
      fieldProblem(code, ["metadata", key], `holds ${what}`, { remedy });
    if (isSecret(scaler, key, text))
      yield holds(
        "secret",
        "a password or key, which all who may read this object can see",
        "move it to a Secret, and refer to that from a TriggerAuthentication",
      );
    const template = ADAPTER_TEMPLATE.exec(text)?.[0];
    if (template)
      yield holds(
        "trap",
        `${template}, which only prometheus-adapter's rules fill in`,
        "write out the metric's name and labels",
      );
  }
}
