// Renders the folder behind `-k DIR` with the user's own kustomize, so that it is read as it will be applied.
import { execFile, type ExecFileException } from "node:child_process";
import { existsSync } from "node:fs";
import { join, normalize, resolve } from "node:path";
import { promisify } from "node:util";
import { type Manifests, parseManifests } from "./manifest-text.js";

/** In the order of preference: kubectl's built-in kustomize is often the older one. */
const RENDERERS = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;

const MAX_OUTPUT_MIB = 64;
const TIMEOUT_SECONDS = 120;

function causeOf({ code, killed, stderr, message }: ExecFileException): string {
  if (code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER")
    return `its output is larger than the limit of ${MAX_OUTPUT_MIB} MiB`;
  return killed ? `it did not finish in ${TIMEOUT_SECONDS} s` : stderr?.trim() || message;
}

async function render(folder: string): Promise<string> {
  const limits = { maxBuffer: MAX_OUTPUT_MIB * 1024 * 1024, timeout: TIMEOUT_SECONDS * 1000 };
  for (const [program, command] of RENDERERS) {
    try {
      // An absolute path cannot be taken for a flag or a URL.
      return (await promisify(execFile)(program, [command, resolve(folder)], limits)).stdout;
    } catch (error) {
      if ((error as ExecFileException).code === "ENOENT") continue;
      throw new Error(`${program} ${command} ${folder} failed: ${causeOf(error as ExecFileException)}`, {
        cause: error,
      });
    }
  }
  throw new Error("-k needs kustomize or kubectl on the PATH; install one, or use -f on rendered manifests");
}

/** The objects' lines are those of the rendered output. */
export async function buildKustomization(folder: string): Promise<Manifests> {
  if (!existsSync(folder)) throw new Error(`${folder} does not exist`);
  const manifests = parseManifests(await render(folder), `${normalize(folder)} (rendered)`);
  const source = ["kustomization.yaml", "kustomization.yml", "Kustomization"]
    .map((name) => join(folder, name))
    .find(existsSync);
  return { ...manifests, objects: manifests.objects.map((found) => ({ ...found, source })) };
}
