// `check --adapter-config`: the file itself, offline.
import { fieldProblem, formatPath, type Problem, problem } from "../../../scalers/contract/problem.js";
import { imbalanceOf } from "../../../scalers/kit/promql/balance.js";
import { type AdapterConfig, readAdapterConfig } from "../../adapter/config.js";
import { fillIn } from "../../adapter/promql.js";
import type { Rule } from "../../adapter/rule.js";
import { counted } from "../../base/counted.js";
import { displayName } from "../../sources/manifest-files.js";
import type { Entry } from "./report.js";

/** The server runs such a rule, which then fails alone, as it does in the adapter. */
function unbalanced({ path, seriesQuery, metricsQuery }: Rule): Problem[] {
  const sample = fillIn(metricsQuery, "series", [{ label: "pod", values: ["name"] }], "pod");
  return Object.entries({ seriesQuery, metricsQuery: sample }).flatMap(([field, query]) => {
    const imbalance = imbalanceOf(query);
    return imbalance
      ? [
          problem(
            "invalid",
            [...path, field],
            `${formatPath([...path, field])} has ${imbalance.replace(/ at .*/, "")}`,
          ),
        ]
      : [];
  });
}

function otherDelimiters({ path, metricsQuery }: Rule): Problem[] {
  const sample = fillIn(metricsQuery, "series", [], "pod");
  const [field] = /\{\{\s*\.\w+\s*\}\}/.exec(sample) ?? [];
  if (field === undefined) return [];
  const remedy = `write ${field.replace("{{", "<<").replace("}}", ">>")}`;
  return [
    fieldProblem("trap", [...path, "metricsQuery"], `holds ${field}, which nothing fills in`, { remedy }),
  ];
}

/** The server would refuse to start, unless it is given --prometheus-url. */
const badServer = (file: string): Entry => ({
  severity: "warning",
  code: "invalid",
  file,
  field: "prometheus.url",
  message: "prometheus.url, .port and .path do not add up to an http:// or https:// URL",
  remedy: "write the scheme in url and the port only in port, or give --prometheus-url",
});

/** There is no configuration if the server would refuse the file. */
export async function checkAdapterConfig(
  path: string,
  prometheusUrl?: string,
): Promise<{ config?: AdapterConfig; findings: Entry[] }> {
  const file = displayName(path);
  const { config, problems } = await readAdapterConfig(path, (rule) => [
    ...unbalanced(rule),
    ...otherDelimiters(rule),
  ]);
  const findings = problems.map(({ severity, code, line, path: field, message, remedy }): Entry => {
    return { severity, code, file, line, field: formatPath(field), message, remedy };
  });
  if (!config) return { findings };
  const url = prometheusUrl === undefined ? config.prometheusUrl : undefined;
  if (url !== undefined && !/^https?:$/.test(URL.parse(url)?.protocol ?? "")) findings.push(badServer(file));
  const message = `it has ${counted(config.rules.length, "rule")} and ${counted(config.externalRules.length, "external rule")}`;
  return { config, findings: [{ severity: "ok", code: "adapter-config", file, message }, ...findings] };
}
