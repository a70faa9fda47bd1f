import {
  type Account,
  conflictingParameters,
  decimal,
  defineScaler,
  misconfigured,
  missingParameter,
  oneOf,
  parsed,
  text,
  toMetricValue,
} from "./contract/index.js";
import { parseQuantity } from "./kit/quantity.js";
import { follow } from "./kit/values/follow-path.js";
import { parseJsonPath, parseYamlPath, type Step } from "./kit/values/json-path.js";
import { parseYaml } from "./kit/values/yaml.js";

const PLURALS = { ConfigMap: "configmaps", Secret: "secrets" };
// Nothing else may reach the field selector, where a comma would begin another condition.
const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;
const MAX_LOCATION_LENGTH = 1_024;

interface Query {
  kind: keyof typeof PLURALS;
  name: string;
  key: string;
  format: "number" | "json" | "yaml";
  valueType: "float64" | "int64" | "quantity";
  path: Step[];
  /** Each line is a JSON document. */
  lines?: boolean;
}

function parseJson(stored: string, lines = false): unknown {
  const parse = (json: string): unknown => JSON.parse(json);
  try {
    return lines
      ? stored
          .split("\n")
          .filter((line) => line.trim())
          .map(parse)
      : parse(stored);
  } catch {
    // The parser's own message quotes the text.
    return undefined;
  }
}

/** No message repeats any part of `stored`, which may be a Secret's. */
async function numberIn(stored: string, query: Query, origin: string, account: Account): Promise<number> {
  const { format, valueType, path, lines } = query;
  let found: unknown = stored;
  if (format !== "number") {
    const document = format === "json" ? parseJson(stored, lines) : await parseYaml(stored, origin, account);
    if (document === undefined) throw misconfigured(`${origin} is not ${format.toUpperCase()}`);
    found = follow(path, document);
    if (found === undefined) throw misconfigured(`${origin} has nothing at valueLocation`);
  }
  // As in KEDA, text in JSON may be a quantity even when valueType is float64, and YAML is never cut to a whole number.
  const takesQuantity = valueType === "quantity" || format === "json";
  if (typeof found === "string" && takesQuantity) found = parseQuantity(found.trim());
  const value = toMetricValue(found, `the value in ${origin}`);
  return valueType === "int64" && format !== "yaml" ? Math.trunc(value) : value;
}

export const kubernetesResource = defineScaler({
  type: "kubernetes-resource",
  parameters: {
    resourceKind: { schema: oneOf(["ConfigMap", "Secret"]), doc: "The object's kind." },
    resourceName: {
      schema: parsed("an object's name, with no namespace", (name) =>
        OBJECT_NAME.test(name) ? name : undefined,
      ),
      doc: "The object, in the definition's own namespace.",
    },
    key: { schema: text(), doc: "A key of its `data`." },
    format: { schema: oneOf(["number", "json", "yaml"]).default("number"), doc: "What the key holds." },
    valueLocation: {
      schema: parsed(`a path of up to ${MAX_LOCATION_LENGTH} characters`, (path) =>
        path.length <= MAX_LOCATION_LENGTH ? path : undefined,
      ).optional(),
      doc: "Where the number is in JSON or YAML.",
    },
    valueType: {
      schema: oneOf(["float64", "int64", "quantity"]).default("float64"),
      doc: "`int64` drops the fraction, and `quantity` reads text such as `500m` or `2Ki`.",
    },
    targetValue: { schema: decimal().optional(), role: "target", doc: "The target value." },
    activationTargetValue: {
      schema: decimal().default(0),
      role: "activation",
      doc: "Active above this value.",
    },
  },
  workInProgress: () => "unknown",
  metricName: ({ resourceKind, resourceName, key }) =>
    resourceKind && resourceName && key && `${resourceKind.toLowerCase()}-${resourceName}-${key}`,
  differences: [
    {
      text: "text after a number, as in 500m or 1,000, is an error, where KEDA reads only the digits before it",
      remedy: "set valueType to quantity for a suffix",
    },
    { text: "a JSON document must be valid as a whole, where KEDA reads as far as the value" },
  ],
  examples: () => [
    { backend: "cluster", metadata: { resourceKind: "Secret", resourceName: "load", key: "jobs" } },
  ],

  prepare({ resourceKind: kind, resourceName: name, key, format, valueLocation, valueType }) {
    const query: Query = { kind, name, key, format, valueType, path: [] };
    if (format === "number") {
      if (valueLocation === undefined) return { endpoint: {}, query };
      throw conflictingParameters(["valueLocation", "format"], "valueLocation needs format json or yaml");
    }
    if (valueLocation === undefined)
      throw missingParameter("valueLocation", `format ${format} needs valueLocation`);
    const location =
      format === "json" ? parseJsonPath(valueLocation) : { path: parseYamlPath(valueLocation) };
    return { endpoint: {}, query: { ...query, ...location } };
  },

  connect: () => ({}),
  async read(_client, query, context) {
    const { kind, name, key } = query;
    // The host lists only in the definition's own namespace, and no parameter can name another.
    const objects = context.list({
      apiVersion: "v1",
      plural: PLURALS[kind],
      fieldSelector: `metadata.name=${name}`,
    });
    let data: Record<string, string> | undefined;
    for await (const object of objects) data = (object as { data?: Record<string, string> }).data ?? {};
    if (!data) throw misconfigured(`${kind} ${name} does not exist in this namespace`);
    const stored = Object.hasOwn(data, key) ? data[key] : undefined;
    if (stored === undefined) throw misconfigured(`${kind} ${name} has no key "${key}"`);
    if (query.format !== "number") await context.account.takeTurn();
    const decoded = kind === "Secret" ? Buffer.from(stored, "base64").toString() : stored;
    const origin = `key "${key}" of ${kind} ${name}`;
    return {
      samples: [{ value: await numberIn(decoded.replace(/^\uFEFF/, ""), query, origin, context.account) }],
    };
  },
  close() {},
});
