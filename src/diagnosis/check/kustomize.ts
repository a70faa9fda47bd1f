// What `check -f` takes from kustomization files, so that it reports no false error: which files are patches, what
// they mention, and where objects go. It applies nothing; `check -k` has kustomize do that.
import { dirname, join } from "node:path";
import { type Problem, problem } from "../../../scalers/contract/problem.js";
import { customResources } from "../../resources/custom-resources.js";
import { listAt, valueAt } from "../../rules/fields.js";
import {
  type FileObject,
  isKustomization,
  type Manifests,
  parseManifests,
} from "../../sources/manifest-text.js";
import { inDoubt } from "./doubt.js";
import type { Entry } from "./report.js";

const remedy = "check the overlay with -k";
export const UNAPPLIED_PATCH = problem("unchecked", [], "it is a patch, which -f does not apply", { remedy });

/** A name that is a pattern is taken to match every object of the kind, as is a selector. */
const keyOf = (kind: unknown, name?: unknown): string =>
  JSON.stringify([kind, typeof name === "string" && /^[\w-]+$/.test(name) ? name : undefined]);

export class Kustomizations {
  /** About patches to our kinds that are not objects in files of their own, and so get no report. */
  readonly warnings: Entry[] = [];
  readonly patchFiles = new Set<string>();
  /** For each target, every word in its patches. The names of the fields that they write are among those. */
  readonly #words = new Map<string, Set<string>>();
  readonly #namespaces = new Map<string, unknown>();
  readonly #listed = new Set<string>();
  readonly #contents = new Map<string, Manifests["operations"]>();

  constructor({ objects, operations }: Manifests) {
    for (const found of [...objects, ...operations]) {
      const content = this.#contents.get(found.file) ?? [];
      content.push(found);
      this.#contents.set(found.file, content);
    }
    for (const found of objects) if (isKustomization(found.object)) this.#read(found);
  }

  #read({ object, file, lineOf }: FileObject): void {
    const entriesOf = (...fields: string[]): unknown[] => fields.flatMap((field) => listAt(object, field));
    const pathOf = (entry: unknown): string =>
      join(dirname(file), String(valueAt(entry, ["path"]) ?? entry), ".");
    let isUnreported = false;
    const aim = (target: unknown, change: unknown, hasReport = false): void => {
      const kind = valueAt(target, ["kind"]);
      const key = keyOf(kind, valueAt(target, ["name"]) ?? valueAt(target, ["metadata", "name"]));
      const words = this.#words.get(key) ?? new Set();
      for (const word of JSON.stringify(change).split(/\\n|\W/)) words.add(word);
      this.#words.set(key, words);
      isUnreported ||= !hasReport && customResources.some((resource) => resource.kind === kind);
    };

    this.#namespaces.set(dirname(file), valueAt(object, ["namespace"]));
    for (const entry of entriesOf("bases", "resources", "components")) this.#listed.add(pathOf(entry));
    for (const entry of entriesOf("patches", "patchesStrategicMerge", "patchesJson6902")) {
      this.patchFiles.add(pathOf(entry));
      const inFile = this.#contents.get(pathOf(entry)) ?? [];
      const inline = parseManifests(String(valueAt(entry, ["patch"]) ?? entry), "").objects;
      const patches = [...inFile, ...inline].map(({ written }) => written);
      const hasReport = inFile.some((found) => "object" in found);
      for (const patch of patches.length > 0 ? patches : [entry])
        aim(valueAt(entry, ["target"]) ?? patch, patch, hasReport);
    }
    for (const target of entriesOf("replacements").flatMap((entry) => listAt(entry, "targets")))
      aim(valueAt(target, ["select"]), target);
    for (const entry of entriesOf("secretGenerator", "configMapGenerator"))
      aim({ name: valueAt(entry, ["name"]) }, "");
    const message = "-f does not apply this kustomization's patches";
    if (isUnreported)
      this.warnings.push({ severity: "warning", code: "unchecked", file, line: lineOf(), message, remedy });
  }

  /** Whether a patch for the object mentions the field. With no field, whether it has any patch. */
  mayChange({ kind, metadata: { name } }: FileObject["object"], field?: string | number): boolean {
    return [keyOf(kind, name), keyOf(kind), keyOf(undefined, name), keyOf(undefined)].some((key) =>
      field === undefined ? this.#words.has(key) : this.#words.get(key)?.has(String(field)),
    );
  }

  /** An error in a field of `spec` is only a warning if a patch may write that field. */
  judge(object: FileObject["object"], found: Problem): Problem {
    const { code, path, related = [] } = found;
    const isPatched = [path, ...related].some(
      ([root, field]) => root === "spec" && this.mayChange(object, field),
    );
    return isPatched && code !== "unsupported" ? inDoubt(found, "unless a patch sets it") : found;
  }

  /** Whether the file lies beside a kustomization, and none applies it. */
  leavesOut(file: string): boolean {
    return this.#namespaces.has(dirname(file)) && !this.#listed.has(file);
  }

  /** The namespace that the nearest kustomization above the file sets. */
  namespaceOf(file: string): string | undefined {
    const namespace = this.#namespaces.get(dirname(file));
    if (typeof namespace === "string") return namespace;
    return dirname(file) === file ? undefined : this.namespaceOf(dirname(file));
  }
}
