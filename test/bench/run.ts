// `npm run bench [-- [--first-release | --commit COMMIT] NAME...]`: runs each workload in a process of its own, and prints one table.
import { fork } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { bundle } from "../lab/bundle.js";
import { releasedBundle } from "../lab/released.js";
import { FIRST_RELEASE, useBundle } from "./first-release.js";

const { values, positionals } = parseArgs({
  options: { "first-release": { type: "boolean" }, commit: { type: "string" } },
  allowPositionals: true,
});
const known = readdirSync(new URL("workloads", import.meta.url)).map((file) => basename(file, ".ts"));
const chosen = positionals.length > 0 ? positionals : known;
const unknown = chosen.find((name) => !known.includes(name));
if (unknown) {
  console.error(`There is no workload "${unknown}". Choose from: ${known.join(", ")}.`);
  process.exit(2);
}

function markdown(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const line = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [rows[0], widths.map((width) => "-".repeat(width)), ...rows.slice(1)].map(line).join("\n");
}

// The lab cleans up on exit, which a signal would skip. The workload gets the same Ctrl-C.
process.once("SIGINT", () => process.exit(130));
const commit = values["first-release"] ? FIRST_RELEASE : values.commit;
useBundle(commit ? releasedBundle(commit) : bundle());
const rows = [["Workload", "Figure", "Plimsoll", "Target", "Met", "KEDA (separate run)"]];
for (const name of chosen) {
  console.error(`${new Date().toLocaleTimeString()} ${name}`);
  const child = fork(new URL("workload.ts", import.meta.url), [name]);
  child.on("message", (figures) => {
    for (const [figure, value] of figures) console.error(`  ${figure}: ${value}`);
    rows.push(...figures.map((figure) => [name, ...figure]));
  });
  const [code] = await once(child, "close");
  if (code !== 0) {
    rows.push([name, "failed; see above", "", "", "no", ""]);
    process.exitCode = 1;
  }
}
const memory = Math.round(totalmem() / 2 ** 30);
console.log(
  `${markdown(rows)}\n\nNode ${process.version}, ${cpus().length} x ${cpus()[0].model}, ${memory} GiB`,
);
