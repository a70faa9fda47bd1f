// `npm test`: every suite that this machine can run. Arguments go to vitest.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const hasMicromamba = !spawnSync("micromamba", ["--version"]).error;
const projects = hasMicromamba ? ["unit", "backends", "e2e"] : ["unit"];

const vitest = fileURLToPath(new URL("vitest.mjs", import.meta.resolve("vitest/package.json")));
const args = ["run", ...projects.map((name) => `--project=${name}`), ...process.argv.slice(2)];
process.exitCode = spawnSync(process.execPath, [vitest, ...args], { stdio: "inherit" }).status ?? 1;

if (!hasMicromamba) {
  console.log(`Left out, because micromamba is not on the PATH:
  test/backends  the scalers, against real PostgreSQL, Redis, Prometheus and others
  test/e2e       Plimsoll, beside a real Kubernetes control plane
To run them, install micromamba and run npm test again. It fetches those programs once:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html`);
}
