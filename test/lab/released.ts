// Earlier releases, built from the repository's history.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { bundle, projectRoot } from "./bundle.js";

/** A shallow clone or an archive lacks it. */
export const isInHistory = (commit) =>
  spawnSync("git", ["cat-file", "-e", `${commit}^{commit}`], { cwd: projectRoot }).status === 0;

/** The path of that commit's bundle. It is built beside the shipped one, so a run builds it once. */
export function releasedBundle(commit) {
  const folder = join(bundle(), "../..", commit);
  const released = join(folder, "dist/plimsoll.js");
  if (!existsSync(released)) {
    mkdirSync(folder, { recursive: true });
    execFileSync("tar", ["-x", "-C", folder], {
      input: execFileSync("git", ["archive", commit], { cwd: projectRoot, maxBuffer: 2 ** 26 }),
    });
    const quick = ["--ignore-scripts", "--no-audit", "--prefer-offline", "--loglevel=error"];
    execFileSync("npm", ["ci", ...quick], { cwd: folder });
    execFileSync(process.execPath, ["esbuild.config.js"], { cwd: folder });
  }
  return released;
}
