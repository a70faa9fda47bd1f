// What kustomization files say about the manifests near them. Nothing is built: `kustomize build` does that.
import { dirname, join } from "node:path";
import { type FileObject, isRecord, KUSTOMIZATION } from "../../catalog/manifest-text.js";
import { groupOf } from "../../resources/kinds.js";

/** A patch that is written in a kustomization, or aimed by it at objects other than the one that it names. */
export interface AimedPatch {
  target: Record<string, unknown>;
  /** Absent for one in a file. */
  text?: string;
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

export class Kustomizations {
  readonly aimed: AimedPatch[] = [];
  readonly #patchFiles = new Set<string>();
  readonly #namespaces = new Map<string, string>();

  constructor(objects: readonly FileObject[]) {
    for (const { file, object } of objects) {
      if (groupOf(object.apiVersion) !== groupOf(KUSTOMIZATION.apiVersion)) continue;
      const fields = object as unknown as Record<string, unknown>;
      const folder = dirname(file);
      if (typeof fields.namespace === "string") this.#namespaces.set(folder, fields.namespace);
      for (const entry of ["patches", "patchesStrategicMerge", "patchesJson6902"].flatMap((field) =>
        listOf(fields[field]),
      )) {
        const isInline = textOf(entry)?.includes("\n");
        const { path, patch, target }: Record<string, unknown> = isRecord(entry)
          ? entry
          : { [isInline ? "patch" : "path"]: entry };
        const text = textOf(patch);
        if (typeof path === "string") this.#patchFiles.add(join(folder, path));
        const kind = /^\s*kind:\s*(\w+)/m.exec(text ?? "")?.[1];
        if (target ?? kind) this.aimed.push({ target: isRecord(target) ? target : { kind }, text });
      }
    }
  }

  isPatch({ file, object }: FileObject): boolean {
    return this.#patchFiles.has(file) || "$patch" in object;
  }

  /** The namespace that the nearest kustomization above the file sets. */
  namespaceOf(file: string): string | undefined {
    const folder = dirname(file);
    return this.#namespaces.get(folder) ?? (folder === file ? undefined : this.namespaceOf(folder));
  }
}

/** A target's name is a pattern, which is taken to match unless it is a plain name. */
export const aimsAt = ({ target }: AimedPatch, { kind, metadata }: FileObject["object"]): boolean =>
  (target.kind ?? kind) === kind &&
  (target.name === metadata.name || !/^[\w-]+$/.test(textOf(target.name) ?? ""));

/** As kustomize patches a custom resource: mappings merge, and anything else is replaced. */
export function merged(base: unknown, patch: unknown): unknown {
  if (!isRecord(base) || !isRecord(patch)) return patch;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, merged(base[key], value)])),
  };
}
