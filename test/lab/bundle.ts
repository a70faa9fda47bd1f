import { execFileSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scratchFolder } from "./processes.js";

export const projectRoot = fileURLToPath(new URL("../..", import.meta.url));

/** The path of a freshly bundled `plimsoll.js`. Child processes, such as test workers, inherit it. */
export function bundle() {
  if (!process.env.LAB_BUNDLE) {
    const folder = scratchFolder("bundle");
    execFileSync(process.execPath, [join(projectRoot, "esbuild.config.js"), join(folder, "dist")]);
    copyFileSync(join(projectRoot, "package.json"), join(folder, "package.json"));
    process.env.LAB_BUNDLE = join(folder, "dist", "plimsoll.js");
  }
  return process.env.LAB_BUNDLE;
}

export function setup() {
  bundle();
}
