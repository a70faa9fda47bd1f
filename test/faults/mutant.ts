// A copy of the product with its safety rules broken, to show that the observer notices.
import { execFile } from "node:child_process";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { projectRoot } from "../lab/bundle.js";
import { scratchFolder } from "../lab/processes.js";

const MUTATIONS = [
  // Takes the Lease for its own for good, and exits when it learns otherwise.
  ["src/kube/lease.ts", "sentAt + renewDeadlineMs", "sentAt + 3_600_000"],
  [
    "src/kube/lease.ts",
    "if (this.#announced === this.leading) return;",
    "$& if (this.#announced) process.exit(1);",
  ],
  // Takes every Job for outdated, and overlooks the running ones.
  [
    "src/plans/scaled-job/plan.ts",
    "job.templateHash !== templateHash(spec.jobTargetRef)",
    'job.metadata.name.endsWith("-1")',
  ],
  ["src/plans/scaled-job/plan.ts", "running: running.length", "running: running.length - 1"],
  // Skips the cooldown.
  ["src/plans/scaled-object/poll.ts", "&& !cooled ?", "&& false ?"],
  // Serves a reading for ever.
  ["src/readings/cache.ts", "within(maxAgeMs);", "within(Infinity);"],
  // Logs the credentials of each read.
  [
    "src/readings/backend.ts",
    "const attempt =",
    'this.telemetry.log.warn({ secrets: binding.secrets }, "reading"); $&',
  ],
];

/** Resolves with the path of its `plimsoll.js`. */
export async function bundleMutant() {
  const folder = scratchFolder("mutant");
  for (const name of [
    "src",
    "scalers",
    "package.json",
    "tsconfig.json",
    "esbuild.config.js",
    "esbuild.contents.js",
  ])
    cpSync(join(projectRoot, name), join(folder, name), { recursive: true });
  symlinkSync(join(projectRoot, "node_modules"), join(folder, "node_modules"));
  for (const [file, sound, broken] of MUTATIONS) {
    const source = readFileSync(join(folder, file), "utf8");
    if (!source.includes(sound)) throw new Error(`${file} no longer has "${sound}"; update its mutation`);
    writeFileSync(join(folder, file), source.replace(sound, broken));
  }
  await promisify(execFile)(process.execPath, ["esbuild.config.js"], { cwd: folder });
  return join(folder, "dist", "plimsoll.js");
}
