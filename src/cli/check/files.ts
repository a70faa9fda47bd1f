// `check -f`: judges manifests without connecting to anything.
import { messageOf } from "../../../scalers/contract/index.js";
import type { Policy } from "../../catalog/definition.js";
import { displayName, listManifestFiles, readManifestFiles } from "../../catalog/manifest-files.js";
import { resourceOf, shapeProblems } from "../../catalog/manifest-shape.js";
import { type FileProblem, IS_TEMPLATE, isRecord } from "../../catalog/manifest-text.js";
import { referenceTo } from "../../catalog/source.js";
import { groupOf, SCALED_OBJECT } from "../../resources/kinds.js";
import type { FieldPath } from "../../resources/validation.js";
import { policyFrom } from "../policy-flags.js";
import { aboutField, holdsPlaceholder, inDoubt, isError, type Remark, remark, valueAt } from "./findings.js";
import type { CheckFlags } from "./flags.js";
import { merged } from "./kustomize.js";
import { externalMetricPaths, hpaRemarks, repetition, scaledObjectNeighbours } from "./neighbours.js";
import { buildReport, type Entry, type ObjectReport, objectReport, type Report } from "./report.js";
import { type Item, Repository } from "./repository.js";
import { EVENTING_GROUP, NO_EVENTING, reviewObject } from "./review.js";

const MENTIONS_OURS = /keda\.sh\/|plimsoll\.dev\/|kind\W{1,4}(Scaled|(Cluster)?TriggerAuth|HorizontalPod)/;

/** A folder holds all sorts of files, so a fault is an error only where one of our objects may be lost to it. */
function fileEntries({ file, line, message, text }: FileProblem, named: readonly string[]): Entry[] {
  const matters = text === undefined || MENTIONS_OURS.test(text);
  if (message === IS_TEMPLATE)
    return matters ? [{ severity: "warning", code: "unchecked", file, line, message }] : [];
  return [
    {
      severity: matters || named.includes(file) ? "error" : "warning",
      code: "unreadable",
      file,
      line,
      message,
    },
  ];
}

/** Kubernetes takes only text in labels and annotations, and KEDA's CRDs only text in a trigger's metadata. */
function unquotedValues({ object, unquoted }: Item): Remark[] {
  const unquotedIn = (path: FieldPath): FieldPath[] => {
    const values = valueAt(object, path);
    return Object.entries(isRecord(values) ? values : {})
      .filter(([key, value]) => ["number", "boolean"].includes(typeof value) || unquoted([...path, key]))
      .map(([key]) => [...path, key]);
  };
  const triggers = valueAt(object, ["spec", "triggers"]);
  const forKeda = [
    ...(Array.isArray(triggers) ? triggers : []).map((_, index) => ["spec", "triggers", index, "metadata"]),
    ["spec", "advanced", "scalingModifiers"],
  ];
  return [
    ...["labels", "annotations"]
      .flatMap((field) => unquotedIn(["metadata", field]))
      .map((path) =>
        aboutField("invalid", { path, message: "needs quotes; the API server takes only text here" }),
      ),
    ...forKeda
      .flatMap(unquotedIn)
      .map((path) =>
        aboutField("difference", { path, message: "has no quotes, which KEDA's own CRDs refuse" }),
      ),
  ];
}

async function reviewInPlace(repository: Repository, item: Item, policy: Policy): Promise<Remark[]> {
  const { object, namespace = "" } = item;
  const metadata = { ...object.metadata, namespace: resourceOf(object)?.namespaced ? namespace : undefined };
  let doubt: string | undefined;
  const fetch = repository.fetchFor(item, (why) => (doubt ??= why));
  const remarks = await reviewObject(
    { ...object, metadata },
    { fetch, policy, reportsAuthentications: true },
  );
  return remarks.map((found) => (doubt && found.code === "reference" ? inDoubt(found, doubt) : found));
}

/** A patch is judged as part of its base, and answers only for what it writes. A list it replaces whole. */
async function reviewPatch(repository: Repository, patch: Item, policy: Policy): Promise<Remark[]> {
  const { object, namespace, file } = patch;
  const base = repository.nearest(referenceTo(object, namespace, object.metadata.name), file);
  const whole = {
    ...patch,
    namespace: namespace ?? base?.namespace,
    object: merged(base?.object, object) as Item["object"],
  };
  const isWritten = ({ path }: Remark): boolean =>
    path.some((_, depth) => {
      const value = valueAt(object, path.slice(0, depth + 1));
      return Array.isArray(value) || (value !== undefined && depth === path.length - 1);
    });
  const remarks = (await reviewInPlace(repository, whole, policy)).filter(isWritten);
  const unbased = "it is a patch whose base is not in the files; check the output of kustomize build";
  return base || "$patch" in object ? remarks : [...remarks, remark("unchecked", [], unbased)];
}

async function reviewWhole(repository: Repository, item: Item, policy: Policy): Promise<Remark[]> {
  const mayBePatchedIn = ({ path, message }: Remark): boolean => {
    const missing = /(\w+) is required/.exec(message)?.[1];
    return missing !== undefined && path[0] === "spec" && repository.isPatched(item, missing);
  };
  return [
    ...(await reviewInPlace(repository, item, policy)).map((found) =>
      mayBePatchedIn(found) ? inDoubt(found, "unless a patch sets it") : found,
    ),
    ...(item.object.kind === SCALED_OBJECT.kind ? scaledObjectNeighbours(repository, item) : []),
    ...repetition(repository, item),
  ];
}

/** `undefined` for an object that is none of Plimsoll's business. */
async function remarksOn(repository: Repository, item: Item, policy: Policy): Promise<Remark[] | undefined> {
  const { object } = item;
  if (groupOf(object.apiVersion) === EVENTING_GROUP) return [NO_EVENTING];
  if (externalMetricPaths(item).length > 0) return item.isPatch ? undefined : hpaRemarks(repository, item);
  if ("sops" in object && resourceOf(object) && JSON.stringify(object.spec ?? "").includes("ENC["))
    return [remark("unchecked", [], "it is encrypted; check the output of sops --decrypt")];
  const shape = shapeProblems(object);
  const refusals = shape.map((problem) => aboutField("invalid", problem));
  if (!resourceOf(object)) return refusals.length > 0 ? refusals : undefined;
  // Every other rule relies on a name, and on annotations that are text.
  const isSound =
    typeof object.metadata.name === "string" && !shape.some(({ path }) => path[1] === "annotations");
  const further = isSound ? await (item.isPatch ? reviewPatch : reviewWhole)(repository, item, policy) : [];
  return [...refusals, ...unquotedValues(item), ...further];
}

async function reportOn(repository: Repository, item: Item, policy: Policy): Promise<ObjectReport[]> {
  const { object, namespace, file } = item;
  // A workload of any shape can be in the files, and it must not cost the other objects their reports.
  const remarks = await remarksOn(repository, item, policy).catch((error: unknown) => [
    remark("invalid", [], `it or an object that it refers to is malformed: ${messageOf(error)}`),
  ]);
  if (!remarks) return [];
  const judged = remarks.map((found) =>
    isError(found) && found.path.length > 0 && holdsPlaceholder(valueAt(object, found.path))
      ? aboutField("unchecked", {
          path: found.path,
          message: "holds a placeholder; check the rendered manifest",
        })
      : found,
  );
  const name = typeof object.metadata.name === "string" ? object.metadata.name : "";
  return [
    objectReport({ kind: object.kind, namespace, name }, judged, (path) => ({
      file,
      line: item.lineOf(path),
    })),
  ];
}

export async function checkFiles(paths: readonly string[], flags: CheckFlags): Promise<Report> {
  const policy = await policyFrom(flags);
  const { objects, problems } = await readManifestFiles(await listManifestFiles(paths));
  const repository = new Repository(objects, flags.namespace);
  const reports: ObjectReport[] = [];
  for (const item of repository.items) reports.push(...(await reportOn(repository, item, policy)));
  return buildReport(
    problems.flatMap((problem) => fileEntries(problem, paths.map(displayName))),
    reports,
  );
}
