// A GitOps folder: not one cluster's objects, but bases, overlays and patches that may repeat a name.
import { dirname } from "node:path";
import { didYouMean } from "../../../scalers/contract/spelling.js";
import { resourceOf } from "../../sources/manifest-shape.js";
import type { FileObject, Manifests } from "../../sources/manifest-text.js";
import { describeReference, type Fetch, type Reference, referenceKey } from "../../sources/source.js";
import { targetKey } from "../../resources/scale-target.js";
import { servedName } from "../../resources/external-metric.js";
import { EXTERNAL_METRIC, groupOf, HPA, SCALED_OBJECT, SECRET } from "../../resources/kinds.js";
import type { KubeObject } from "../../resources/object.js";
import { hpaNameIn } from "../../rules/admission.js";
import { Unseen } from "../../rules/unseen.js";
import { valueAt } from "../../rules/fields.js";
import { awaitsData, withHiddenValues } from "./filled-in.js";
import { indexed, type Lookup, type Whereabouts } from "./indexed.js";
import { Kustomizations } from "./kustomize.js";
import { hasUnfilledNames } from "./placeholders.js";

export interface Item extends FileObject {
  /** Absent if nothing says where the object goes. */
  namespace?: string;
  isPatch: boolean;
  /** The kustomization in its folder does not apply it. */
  isLeftOut: boolean;
}

const isClusterScoped = (item: FileObject): boolean => resourceOf(item.object)?.namespaced === false;

export const areAppliedTogether = (a: Item, b: Item): boolean =>
  a.file === b.file || (dirname(a.file) === dirname(b.file) && !a.isLeftOut && !b.isLeftOut);

export const placeOf = (item: FileObject): string => `${item.file}:${item.lineOf()}`;

const kindKey = (kind: string): string => (kind === "SealedSecret" ? SECRET.kind : kind).toLowerCase();
const nameKey = (kind: string, name: unknown): string => `${kindKey(kind)} ${JSON.stringify(name)}`;

/** The workload that a ScaledObject or an HPA names. */
export function targetOf({ object, namespace }: Item): Reference | undefined {
  const [apiVersion, kind, name] = ["apiVersion", "kind", "name"].map((field) =>
    valueAt(object, ["spec", "scaleTargetRef", field]),
  );
  if (![SCALED_OBJECT.kind, HPA.kind].includes(object.kind) || typeof name !== "string") return undefined;
  const textOr = (value: unknown, fallback: string): string =>
    (typeof value === "string" && value) || fallback;
  return { apiVersion: textOr(apiVersion, "apps/v1"), kind: textOr(kind, "Deployment"), namespace, name };
}

/** The name with up to three words cut off each end, to see through kustomize's namePrefix and nameSuffix. */
function partsOf(name: unknown): string[] {
  const words = typeof name === "string" ? name.split("-") : [];
  const cuts = [0, 1, 2, 3].flatMap((start) =>
    [0, 1, 2, 3].map((end) => [start, words.length - end] as const),
  );
  return cuts.slice(1).flatMap(([start, end]) => (start < end ? words.slice(start, end).join("-") : []));
}

/** The file, its folder, and each folder above, the nearest first. */
const placesAbove = (path: string): string[] => [
  path,
  ...(dirname(path) === path ? [] : placesAbove(dirname(path))),
];

export class Repository {
  readonly items: Item[];
  readonly kustomizations: Kustomizations;
  readonly #byKind;
  readonly #byTarget;
  readonly #byPlace;
  /** The ScaledObjects whose HPA has this name. */
  readonly withHpaName: Lookup<Item>;
  readonly #byNamePart;
  /** The ExternalMetrics that an HPA could mean by this name, in lower case. */
  readonly servedAs: Lookup<Item>;
  readonly #absences = new Map<string, string>();

  constructor(manifests: Manifests, defaultNamespace: string | undefined) {
    const kustomizations = (this.kustomizations = new Kustomizations(manifests));
    this.items = manifests.objects.map((found) => ({
      ...found,
      namespace: isClusterScoped(found)
        ? undefined
        : (kustomizations.namespaceOf(found.file) ?? found.object.metadata.namespace ?? defaultNamespace),
      isPatch: kustomizations.patchFiles.has(found.file) || "$patch" in found.object,
      isLeftOut: kustomizations.leavesOut(found.file),
    }));
    const whole = this.items.filter(({ isPatch }) => !isPatch);
    const named = ({ object }: Item): string => nameKey(object.kind, object.metadata.name);
    this.#byKind = indexed(whole, ({ object }) => [kindKey(object.kind)]);
    this.#byTarget = indexed(whole, (item) => {
      const target = targetOf(item);
      return target ? [`${item.object.kind} ${targetKey("", target)}`] : [];
    });
    const ofKind = (kind: string): Item[] => whole.filter(({ object }) => object.kind === kind);
    this.#byNamePart = indexed(whole, ({ object }) =>
      partsOf(object.metadata.name).map((part) => nameKey(object.kind, part)),
    );
    this.withHpaName = indexed(ofKind(SCALED_OBJECT.kind), ({ object }) => [hpaNameIn(object)]);
    this.servedAs = indexed(ofKind(EXTERNAL_METRIC.kind), ({ object }) => [servedName(object)]);
    this.#byPlace = indexed(whole, (item) =>
      [...placesAbove(item.file), ""].map((place) => `${named(item)} ${place}`),
    );
  }

  /** Whole objects, without patches. */
  ofKind(kind: string, from?: Whereabouts): Item[] {
    return this.#byKind(kindKey(kind), from);
  }

  /** The objects of a kind that scale the workload. The default is the one that `from` scales. */
  scaling(kind: string, from: Item, workload = targetOf(from)): Item[] {
    return workload ? this.#byTarget(`${kind} ${targetKey("", workload)}`, from) : [];
  }

  /** Those whose name is `part` with a prefix or a suffix. */
  withNamePart(kind: string, part: string, from: Whereabouts): Item[] {
    return this.#byNamePart(nameKey(kind, part), from);
  }

  /** The whole objects that could be the one meant, in or under `place`. The default is anywhere. */
  named({ apiVersion, kind, namespace, name }: Reference, place = ""): Item[] {
    return this.#byPlace(`${nameKey(kind, name)} ${place}`, { namespace, file: `${place}/any` }).filter(
      (item) => kind === SECRET.kind || groupOf(item.object.apiVersion) === groupOf(apiVersion),
    );
  }

  /** The one that a reference in `file` most likely means. */
  nearest(reference: Reference, file: string): Item | undefined {
    for (const place of [...placesAbove(file), ""]) {
      const found = this.named(reference, place);
      const beside = found.filter((item) => dirname(item.file) === place);
      const pool =
        [beside.filter(({ isLeftOut }) => !isLeftOut), beside].find((some) => some.length > 0) ?? found;
      if (pool.length > 0) return pool.find(({ namespace }) => namespace === reference.namespace) ?? pool[0];
    }
    return undefined;
  }

  describeAbsence(reference: Reference): string {
    const key = referenceKey(reference);
    const described = this.#absences.get(key) ?? this.#explainAbsence(reference);
    this.#absences.set(key, described);
    return described;
  }

  #explainAbsence(reference: Reference): string {
    const others = this.ofKind(reference.kind, reference).filter(
      ({ object }) => typeof object.metadata.name === "string",
    );
    const elsewhere = this.#byPlace(`${nameKey(reference.kind, reference.name)} `)[0]?.namespace;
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
      const found = this.nearest(reference, from.file);
      if (!found) return Promise.reject(new Unseen(this.describeAbsence(reference)));
      const isSure =
        areAppliedTogether(found, from) ||
        (!found.isLeftOut &&
          this.named(reference).length === 1 &&
          (isClusterScoped(found) ||
            (found.namespace !== undefined && found.namespace === reference.namespace)));
      if (this.kustomizations.mayChange(found.object)) onDoubt(`a patch may change ${placeOf(found)}`);
      else if (!isSure) onDoubt(`if ${placeOf(found)} is the ${found.object.kind} meant`);
      else if (hasUnfilledNames(found.object)) onDoubt(`a name in ${placeOf(found)} holds a placeholder`);
      else if (awaitsData(found.object)) onDoubt(`unless something fills in the empty ${placeOf(found)}`);
      return Promise.resolve(withHiddenValues(found.object) as T);
    };
  }
}
