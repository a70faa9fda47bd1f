// Runs the bundled command line as a user would.
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { bundle } from "./bundle.js";
import { scratchFolder } from "./processes.js";

/** Resolves with `{ code, stdout, stderr }`, whatever the exit code. */
export function plimsoll(args, { input = "", ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [bundle(), ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

export const toYaml = (...objects) =>
  objects
    .flat(Infinity)
    .map((object) => stringify(object, { aliasDuplicateObjects: false }))
    .join("---\n");

/** A new folder with these files. Each is text, bytes, or objects to write as YAML. */
export function folderWith(files) {
  const folder = scratchFolder("files");
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : toYaml(content));
  }
  return folder;
}
