// `filePath`: a JSON file of parameters, which the operator has mounted into Plimsoll's pod.
import { readFile, realpath, stat } from "node:fs/promises";
import { join, sep } from "node:path";
import { misconfigured } from "../../../scalers/contract/index.js";
import { needsFlag, type Provider, type ProviderContext } from "../provider.js";
import { keysInJson } from "./content.js";

const MAX_FILE_BYTES = 1024 * 1024;

/** `field` is the one that names a file. */
export function fileFolder({ scope }: ProviderContext, field: string): string {
  if (scope.fileFolder) return scope.fileFolder;
  throw needsFlag(
    `${field} names a file in Plimsoll's pod`,
    "the operator can permit a folder with --filepath-auth-root-path",
  );
}

/** Links may lead anywhere inside the folder, as those of a mounted Secret do, and nowhere outside it. */
export async function readInside(folder: string, path: string): Promise<string> {
  // One message for both, so that it does not tell which files exist elsewhere.
  const refusal = misconfigured("there is no such file inside the folder given to --filepath-auth-root-path");
  const [root, real] = await Promise.all([realpath(folder), realpath(path)]).catch(() =>
    Promise.reject(refusal),
  );
  if (!real.startsWith(join(root, sep))) throw refusal;
  const stats = await stat(real);
  if (!stats.isFile()) throw refusal;
  if (stats.size > MAX_FILE_BYTES) throw misconfigured("it is larger than the limit of 1 MiB");
  return new TextDecoder().decode(await readFile(real));
}

export const file: Provider<"filePath"> = async (filePath, context) => {
  const folder = fileFolder(context, "filePath");
  async function read(): Promise<{ value: { keys: Record<string, string> } }> {
    const keys = keysInJson(await readInside(folder, join(folder, filePath)));
    if (!keys) throw misconfigured('it must hold a JSON object in UTF-8, such as {"password": "…"}');
    return { value: { keys } };
  }
  // Its keys are the parameters, so only the server can tell which there are.
  const kept = await context.scope.keep?.({ name: `the file ${filePath}`, id: ["file", filePath], read });
  return Object.entries(kept?.keys ?? {}).map(([parameter, value]) => ({
    parameter,
    value,
    warning: kept?.warning,
  }));
};
