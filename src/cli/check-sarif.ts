// A check's report as SARIF 2.1.0, which code hosts show on a pull request.
import { isAbsolute, join, relative, sep } from "node:path";
import { describeProblem } from "../../scalers/contract/problem.js";
import type { Entry, Report } from "../diagnosis/check/report.js";
import { describeReference } from "../sources/source.js";
import { version } from "../version.js";

/** The lines of rendered output are not those of its source, so such a finding goes on the source's first line. */
function locationOf({ file, line = 1, source }: Entry, chart: string | undefined): object {
  // Helm's path begins with the chart's name, which need not be its folder.
  const path = source && chart ? join(chart, ...source.split("/").slice(1)) : (source ?? file);
  if (path === undefined) return {};
  const uri = (isAbsolute(path) ? relative("", path) : path).split(sep).map(encodeURIComponent).join("/");
  return { physicalLocation: { artifactLocation: { uri }, region: { startLine: source ? 1 : line } } };
}

export function toSarif({ findings, objects }: Report, chart?: string): object {
  const all = [
    ...findings.map((entry) => ({ entry, subject: undefined })),
    ...objects.flatMap((object) =>
      object.findings.map((entry) => ({ entry, subject: describeReference({ apiVersion: "", ...object }) })),
    ),
  ].filter(({ entry }) => entry.severity !== "ok");
  const results = all.map(({ entry, subject }) => ({
    ruleId: entry.code,
    level: entry.severity,
    message: { text: [subject, describeProblem(entry)].filter(Boolean).join(": ") },
    locations: [{ ...locationOf(entry, chart), ...(subject && { logicalLocations: [{ name: subject }] }) }],
  }));
  const rules = [...new Set(results.map(({ ruleId }) => ruleId))].map((id) => ({ id }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { name: "plimsoll", version, rules } }, results }],
  };
}
