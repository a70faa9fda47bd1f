import { isDeepStrictEqual } from "node:util";
import { MetricError, misconfigured } from "../../scalers/contract/index.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import { Store } from "../kube/store.js";
import { type Kind, NAMESPACE, POD } from "../resources/kinds.js";
import type { KubeObject, Manifest } from "../resources/object.js";
import type { Problem } from "../../scalers/contract/problem.js";
import { resourceOf, shapeProblems } from "./manifest-shape.js";
import {
  describeProblem,
  type FileObject,
  type FileProblem,
  isKustomization,
  type Manifests,
} from "./manifest-text.js";
import { describeReference, type ObjectSource, type Reference, referenceKey, referenceTo } from "./source.js";

interface Loaded {
  reference: Reference;
  object: Manifest;
  file: string;
  place: string;
  /** Why the object cannot be used as it is written. */
  refusal?: string;
}

export const RENDER_OVERLAY =
  "render the overlay first, as in: kustomize build OVERLAY | plimsoll query NAME -f -";

/** A schedule may select namespaces by their labels, and a Pods metric pods. */
const storedKindOf = (object: KubeObject): Kind | undefined =>
  [NAMESPACE, POD].find(({ kind, apiVersion }) => object.kind === kind && object.apiVersion === apiVersion) ??
  resourceOf(object);

/** Manifest files in place of a cluster. */
export class FileSource implements ObjectSource {
  /** Everything in the files that could not be used, or that kubectl would read otherwise. */
  problems: FileProblem[] = [];
  #loaded = new Map<string, Loaded>();
  readonly #stores = new Map<string, Store<Manifest>>();
  readonly #listeners: ((key: string) => void)[] = [];

  constructor(private readonly defaultNamespace: string) {}

  load(manifests: Manifests): void {
    const before = this.#loaded;
    this.#loaded = new Map();
    this.problems = [...manifests.problems];
    const hasOverlays = manifests.objects.some(({ object }) => isKustomization(object));
    for (const found of manifests.objects) this.#add(found, hasOverlays);

    for (const key of new Set([...before.keys(), ...this.#loaded.keys()])) {
      const [old, now] = [before.get(key), this.#loaded.get(key)];
      if (old?.refusal === now?.refusal && isDeepStrictEqual(old?.object, now?.object)) continue;
      const resource = storedKindOf((now ?? old)?.object as Manifest);
      if (resource && now && !now.refusal) this.store(resource).put(now.object);
      else if (resource && old) this.store(resource).remove(old.object);
      for (const listener of this.#listeners) listener(key);
    }
  }

  /** Every object that the files name, usable or not. */
  references(): Reference[] {
    return [...this.#loaded.values()].map(({ reference }) => reference);
  }

  store({ kind }: Kind): Store<Manifest> {
    const store = this.#stores.get(kind) ?? new Store<Manifest>();
    this.#stores.set(kind, store);
    return store;
  }

  explainAbsence(kind: Kind, namespace: string, name: string): MetricError {
    const reference = referenceTo(kind, namespace, name);
    const refusal = this.#loaded.get(referenceKey(reference))?.refusal;
    if (refusal) return misconfigured(refusal);
    const others = this.store(kind)
      .values()
      .map(({ metadata }) => metadata);
    const elsewhere = others.find((other) => other.name === name)?.namespace;
    const hint = elsewhere
      ? `; there is one in namespace ${elsewhere}`
      : didYouMean(
          name,
          others.map((other) => other.name),
        );
    const unread = this.problems[0] ? ` (${describeProblem(this.problems[0])})` : "";
    return new MetricError(
      "NOT_FOUND",
      `${describeReference(reference)} is not in the files${hint}${unread}`,
    );
  }

  fetch<T extends KubeObject>(reference: Reference): Promise<T | undefined> {
    const loaded = this.#loaded.get(referenceKey(reference));
    const refusal = loaded?.refusal;
    return refusal
      ? Promise.reject(misconfigured(refusal))
      : Promise.resolve(loaded?.object as T | undefined);
  }

  forget(): void {}

  onReferenceChange(listener: (key: string) => void): void {
    this.#listeners.push(listener);
  }

  #add(found: FileObject, hasOverlays: boolean): void {
    const { file, object: written } = found;
    const { name, labels, annotations } = written.metadata;
    const namespace =
      storedKindOf(written)?.namespaced === false
        ? undefined
        : (written.metadata.namespace ?? this.defaultNamespace);
    // A file saved from a cluster has a generation and a status that no longer follow its edits.
    const object = { ...written, metadata: { name, namespace, labels, annotations }, status: undefined };
    const reference = referenceTo(written, namespace, name);
    const place = `${file}:${found.lineOf()}`;
    const located = ({ path, message }: Problem): FileProblem => ({
      file,
      line: found.lineOf(path),
      message: `${typeof name === "string" ? describeReference(reference) : written.kind}: ${message}`,
    });
    const problems = shapeProblems(written).map(located);

    const twin = this.#loaded.get(referenceKey(reference));
    const loaded: Loaded = {
      reference,
      object,
      file,
      place,
      refusal: problems[0] && describeProblem(problems[0]),
    };
    if ("sops" in written)
      loaded.refusal = `${place}: ${describeReference(reference)} is encrypted; decrypt it with sops`;
    if (twin && (twin.refusal || !isDeepStrictEqual(twin.object, object))) {
      const remedy = hasOverlays && twin.file !== file ? RENDER_OVERLAY : "keep one";
      loaded.refusal = `${describeReference(reference)} is defined twice, at ${twin.place} and ${place}; ${remedy}`;
    }
    this.problems.push(...problems, ...(resourceOf(written) ? found.ambiguities().map(located) : []));
    if (typeof name === "string") this.#loaded.set(referenceKey(reference), loaded);
  }
}
