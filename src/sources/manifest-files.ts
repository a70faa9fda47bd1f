// Finds and reads the files behind `-f PATH`.
import { createReadStream, existsSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join, normalize } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf } from "../../scalers/contract/index.js";
import { KUSTOMIZATION_FILE, type Manifests, parseManifests } from "./manifest-text.js";

export const STANDARD_INPUT = "-";
const MAX_FILE_MIB = 16;
const MANIFEST_NAME = /\.(ya?ml|json)$/i;

async function filesIn(folder: string, visited: Set<string>): Promise<string[]> {
  const real = await realpath(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const files: string[] = [];
  for (const name of (await readdir(folder)).sort()) {
    // A mounted ConfigMap keeps a second copy of each file under `..data`.
    if (name.startsWith(".") || name === "node_modules") continue;
    const path = join(folder, name);
    const isFolder = await stat(path).then(
      (stats) => stats.isDirectory(),
      () => false,
    );
    if (isFolder) files.push(...(await filesIn(path, visited)));
    else if (MANIFEST_NAME.test(name) || KUSTOMIZATION_FILE.test(name)) files.push(path);
  }
  return files;
}

/** Rejects if a path does not exist. */
export async function listManifestFiles(paths: readonly string[]): Promise<string[]> {
  const files: string[] = [];
  const visited = new Set<string>();
  for (const path of paths) {
    if (path !== STANDARD_INPUT && !existsSync(path)) throw new Error(`${path} does not exist`);
    const isFolder = path !== STANDARD_INPUT && (await stat(path)).isDirectory();
    files.push(...(isFolder ? await filesIn(path, visited) : [normalize(path)]));
  }
  return [...new Set(files)];
}

export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (file === STANDARD_INPUT
    ? process.stdin
    : createReadStream(file)) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_FILE_MIB * 1024 * 1024)
      throw new Error(`it is larger than the limit of ${MAX_FILE_MIB} MiB; split it`);
    chunks.push(chunk);
  }
  // UTF-8, or UTF-16 if a byte-order mark says so, as kubectl reads it.
  return legacyHookDecode(Buffer.concat(chunks));
}

export const displayName = (path: string): string => (path === STANDARD_INPUT ? "<stdin>" : normalize(path));

export async function readManifestFiles(files: readonly string[]): Promise<Manifests> {
  const manifests: Manifests = { objects: [], operations: [], problems: [] };
  for (const path of files) {
    const file = displayName(path);
    try {
      parseManifests(await readText(path), file, manifests);
    } catch (error) {
      manifests.problems.push({ file, message: `cannot read the file: ${messageOf(error)}` });
    }
  }
  return manifests;
}

/** Files are polled, because change notices miss editors' renames and Kubernetes' symlink swaps. */
export const CHECK_FILES_MS = 500;

/** Changes when any of the files does. */
export async function fingerprintOf(files: readonly string[]): Promise<string> {
  const stats = await Promise.all(files.map((file) => stat(file).catch(() => undefined)));
  return JSON.stringify([files, stats.map((it) => it && [it.ino, it.size, it.mtimeMs, it.ctimeMs])]);
}
