// A GitOps folder: not one cluster's objects, but bases, overlays and patches that may repeat a name.
import { dirname, sep } from "node:path";
import { didYouMean } from "../../../scalers/contract/spelling.js";
import { resourceOf } from "../../catalog/manifest-shape.js";
import { type FileObject, isRecord } from "../../catalog/manifest-text.js";
import { describeReference, type Fetch, type Reference } from "../../catalog/source.js";
import { CONFIG_MAP, groupOf, SECRET } from "../../resources/kinds.js";
import type { KubeObject } from "../../resources/object.js";
import { holdsPlaceholder, Unseen, valueAt } from "./findings.js";
import { aimsAt, Kustomizations } from "./kustomize.js";

export interface Item extends FileObject {
  /** Absent if nothing says where the object goes. */
  namespace?: string;
  isPatch: boolean;
}

const isClusterScoped = (item: FileObject): boolean => resourceOf(item.object)?.namespaced === false;

/** Its key is known to exist. Whoever asks for its text learns that it cannot be seen. */
const HIDDEN = {
  toString(): never {
    throw new Unseen("the value is encrypted or not filled in yet", true);
  },
};

function withHiddenValues(object: FileObject["object"]): KubeObject {
  const hide = (values: unknown, all: boolean): unknown =>
    Object.fromEntries(
      Object.entries(isRecord(values) ? values : {}).map(([key, value]) => [
        key,
        all || holdsPlaceholder(value) ? HIDDEN : value,
      ]),
    );
  if (object.kind === "SealedSecret")
    return { ...object, ...{ data: hide(valueAt(object, ["spec", "encryptedData"]), true) } };
  if (object.kind !== SECRET.kind && object.kind !== CONFIG_MAP.kind) return object;
  const fields = ["data", "stringData"].map(
    (field) => [field, hide(valueAt(object, [field]), "sops" in object)] as const,
  );
  return { ...object, ...Object.fromEntries(fields) };
}

function sharedDepth(a: string, b: string): number {
  if (a === b) return Infinity;
  const [left, right] = [dirname(a).split(sep), dirname(b).split(sep)];
  const parted = left.findIndex((folder, depth) => folder !== right[depth]);
  return parted === -1 ? left.length + Number(left.length === right.length) : parted;
}

export const inOneFolder = (a: FileObject, b: FileObject): boolean => dirname(a.file) === dirname(b.file);
export const placeOf = (item: FileObject): string => `${item.file}:${item.lineOf()}`;

export const mayShareNamespace = (a: string | undefined, b: string | undefined): boolean =>
  a === undefined || b === undefined || a === b;

export class Repository {
  readonly items: Item[];
  readonly #kustomizations: Kustomizations;
  readonly #byKind = new Map<string, Item[]>();

  constructor(objects: readonly FileObject[], defaultNamespace: string | undefined) {
    this.#kustomizations = new Kustomizations(objects);
    this.items = objects.map((found) => ({
      ...found,
      namespace: isClusterScoped(found)
        ? undefined
        : (this.#kustomizations.namespaceOf(found.file) ??
          found.object.metadata.namespace ??
          defaultNamespace),
      isPatch: this.#kustomizations.isPatch(found),
    }));
    for (const item of this.items) {
      const kind = (item.object.kind === "SealedSecret" ? SECRET.kind : item.object.kind).toLowerCase();
      this.#byKind
        .set(kind, this.#byKind.get(kind) ?? [])
        .get(kind)
        ?.push(item);
    }
  }

  /** Whole objects, without patches. */
  ofKind(kind: string): Item[] {
    return (this.#byKind.get(kind.toLowerCase()) ?? []).filter(({ isPatch }) => !isPatch);
  }

  /** Every whole object that could be the one meant, the nearest to `file` first. */
  candidates({ apiVersion, kind, namespace, name }: Reference, file: string): Item[] {
    const rank = (item: Item): number =>
      Math.min(sharedDepth(item.file, file), 1000) * 2 + Number(item.namespace === namespace);
    return this.ofKind(kind)
      .filter(({ object }) => object.metadata.name === name)
      .filter(({ object }) => kind === SECRET.kind || groupOf(object.apiVersion) === groupOf(apiVersion))
      .filter((item) => mayShareNamespace(item.namespace, namespace))
      .sort((a, b) => rank(b) - rank(a));
  }

  /** Whether a patch may change the object; with `word`, only a patch that could hold that word. */
  isPatched({ object, namespace }: Item, word = ""): boolean {
    const inFiles = (this.#byKind.get(object.kind.toLowerCase()) ?? []).filter(
      (other) =>
        other.isPatch &&
        other.object.metadata.name === object.metadata.name &&
        mayShareNamespace(other.namespace, namespace),
    );
    const aimed = this.#kustomizations.aimed.filter((patch) => aimsAt(patch, object));
    const texts = [...inFiles.map((patch) => JSON.stringify(patch.object)), ...aimed.map(({ text }) => text)];
    return texts.some((text) => text?.includes(word) ?? true);
  }

  describeAbsence(reference: Reference): string {
    const others = this.ofKind(reference.kind).filter(
      ({ object }) => typeof object.metadata.name === "string",
    );
    const elsewhere = others.find(({ object }) => object.metadata.name === reference.name)?.namespace;
    const hint =
      elsewhere && elsewhere !== reference.namespace
        ? `; there is one in namespace ${elsewhere}`
        : didYouMean(
            reference.name,
            others.map(({ object }) => object.metadata.name).filter((name) => name !== reference.name),
          );
    return `${describeReference(reference)} is not in the files${hint}`;
  }

  /** Follows references on behalf of one object, and tells `onDoubt` when what it found may not be what gets applied. */
  fetchFor(from: Item, onDoubt: (doubt: string) => void): Fetch {
    return <T extends KubeObject>(asked: Reference): Promise<T> => {
      const reference = { ...asked, namespace: asked.namespace || undefined };
      const [found, rival] = this.candidates(reference, from.file);
      if (!found) return Promise.reject(new Unseen(this.describeAbsence(reference)));
      const isSure =
        inOneFolder(found, from) ||
        (!rival &&
          (isClusterScoped(found) ||
            (found.namespace !== undefined && found.namespace === reference.namespace)));
      if (this.isPatched(found)) onDoubt(`a patch may change ${placeOf(found)}`);
      else if (!isSure) onDoubt(`if ${placeOf(found)} is the ${found.object.kind} meant`);
      return Promise.resolve(withHiddenValues(found.object) as T);
    };
  }
}
