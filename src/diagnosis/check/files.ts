// `check -f` and `check -k`: judge manifests without connecting to anything.
import pLimit from "p-limit";
import { messageOf } from "../../../scalers/contract/index.js";
import { formatPath, isError, type Problem, problem } from "../../../scalers/contract/problem.js";
import type { AdapterConfig } from "../../adapter/config.js";
import { policyFrom } from "../../catalog/policy.js";
import { groupOf } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { externalMetricPaths, hpaProblems } from "../../rules/hpa.js";
import { EVENTING_GROUP, NO_EVENTING, review } from "../../rules/review.js";
import type { Policy } from "../../rules/scope.js";
import { buildKustomization } from "../../sources/kustomize-build.js";
import {
  displayName,
  listManifestFiles,
  readManifestFiles,
  STANDARD_INPUT,
} from "../../sources/manifest-files.js";
import { resourceOf, shapeProblems } from "../../sources/manifest-shape.js";
import type { FileProblem, Manifests } from "../../sources/manifest-text.js";
import { inDoubt } from "./doubt.js";
import { UNAPPLIED_PATCH } from "./kustomize.js";
import { amongNeighbours, nameClash, repetition, secondHpa, undefinedMetrics } from "./neighbours.js";
import type { CheckOptions } from "./options.js";
import {
  hasUnfilledNames,
  holdsPlaceholder,
  unlessPlaceholder,
  unnoticedPlaceholders,
} from "./placeholders.js";
import { quotingProblems } from "./quoting.js";
import { type Entry, type Findings, type ObjectReport, objectReport, type Place } from "./report.js";
import { type Item, Repository } from "./repository.js";
import { scheduleNotes } from "./schedules.js";
import { withTargetProblems } from "./target.js";

const MENTIONS_OURS = /keda\.sh\/|plimsoll\.dev\/|kind\W{1,4}(Scaled|(Cluster)?TriggerAuth|HorizontalPod)/;

/** A folder holds all sorts of files, so a fault is an error only where one of our objects may be lost to it. */
function fileEntries({ text, needsRendering, ...found }: FileProblem, named: readonly string[]): Entry[] {
  const matters = text === undefined || MENTIONS_OURS.test(text);
  if (needsRendering) return matters ? [{ severity: "warning", code: "unchecked", ...found }] : [];
  return [
    { severity: matters || named.includes(found.file) ? "error" : "warning", code: "unreadable", ...found },
  ];
}

/** A command that failed leaves nothing in its pipe or file to find fault with, and that must not pass. */
function emptyInputs({ objects }: Manifests, named: readonly string[], files: readonly string[]): Entry[] {
  const piped = displayName(STANDARD_INPUT);
  const empty = new Set(files);
  for (const { file } of objects) empty.delete(file);
  return named
    .filter((name) => objects.length === 0 || empty.has(name))
    .map((file) => ({
      severity: "error",
      code: "empty",
      file,
      message: "it holds no Kubernetes object",
      remedy: file === piped ? "see whether the command before the pipe failed" : undefined,
    }));
}

function asApplied({ object, namespace }: Item, otherwise: string): Manifest {
  const isNamespaced = resourceOf(object)?.namespaced === true;
  return {
    ...object,
    metadata: { ...object.metadata, namespace: isNamespaced ? (namespace ?? otherwise) : undefined },
  };
}

async function reviewInPlace(repository: Repository, item: Item, policy: Policy): Promise<Problem[]> {
  const { object } = item;
  let doubt = hasUnfilledNames(object) ? "the name of a variable holds a placeholder" : undefined;
  const fetch = repository.fetchFor(item, (why) => (doubt ??= why));
  const around = { fetch, policy, reportsAuthentications: true, isPlaceholder: holdsPlaceholder };
  const problems = await amongNeighbours(repository, item, (others) =>
    review(asApplied(item, ""), { ...around, others }),
  );
  return problems
    .map((found) => repository.kustomizations.judge(object, unlessPlaceholder(object, found)))
    .map((found) => (doubt && found.code === "reference" ? inDoubt(found, doubt) : found));
}

/** `undefined` for an object that is none of Plimsoll's business. */
async function problemsOf(
  repository: Repository,
  item: Item,
  policy: Policy,
  rules?: AdapterConfig,
): Promise<Problem[] | undefined> {
  const { object } = item;
  if (groupOf(object.apiVersion) === EVENTING_GROUP) return [NO_EVENTING];
  if (externalMetricPaths(object).length > 0)
    return item.isPatch
      ? undefined
      : [
          ...hpaProblems(object).map((found) => repository.kustomizations.judge(object, found)),
          ...undefinedMetrics(repository, item, rules),
          ...secondHpa(repository, item),
        ];
  if ("sops" in object && resourceOf(object) && JSON.stringify(object.spec ?? "").includes("ENC["))
    return [problem("unchecked", [], "it is encrypted; check the output of sops --decrypt")];
  // A patch's name may be anything, since a target can pick the objects instead.
  const refusals = shapeProblems(object).filter(
    ({ path }) => !item.isPatch || formatPath(path) !== "metadata.name",
  );
  if (!resourceOf(object)) return refusals.length > 0 ? refusals : undefined;
  // Every other rule relies on a name, and on annotations that are text.
  const isSound =
    typeof object.metadata.name === "string" && !refusals.some(({ path }) => path[1] === "annotations");
  const quoting = quotingProblems(item);
  if (!isSound) return [...refusals, ...quoting];
  const further = item.isPatch
    ? [UNAPPLIED_PATCH]
    : [
        ...(await reviewInPlace(repository, item, policy)),
        ...repetition(repository, item),
        ...nameClash(repository, item),
      ];
  // What an annotation would mean is beside the point while the API server refuses it.
  const refused = new Set(quoting.filter(isError).map(({ path }) => formatPath(path)));
  return [...refusals, ...quoting, ...further.filter(({ path }) => !refused.has(formatPath(path)))];
}

/** `named` are the inputs that the user gave, and `files` those that were read, both as they are shown. */
async function checkManifests(
  manifests: Manifests,
  named: readonly string[],
  options: CheckOptions,
  files: readonly string[] = [],
): Promise<Findings> {
  const policy = await policyFrom(options);
  const repository = new Repository(manifests, options.namespace);
  const whole = repository.items.filter(({ isPatch }) => !isPatch);
  const notesOn = scheduleNotes(
    whole.map((item) => asApplied(item, "default")),
    options.at,
  );
  const objects: ObjectReport[] = [];
  for (const item of repository.items) {
    const { object, namespace, file, source, isPatch } = item;
    // A workload of any shape can be in the files, and it must not cost the other objects their reports.
    const problems = await problemsOf(repository, item, policy, options.adapterRules).catch(
      (error: unknown) => [
        problem("invalid", [], `it or an object that it refers to is malformed: ${messageOf(error)}`),
      ],
    );
    if (!problems) continue;
    const name = typeof object.metadata.name === "string" ? object.metadata.name : "";
    const all = name && !isPatch ? withTargetProblems(repository, item, problems) : problems;
    const judged = all.map((found) => unlessPlaceholder(object, found));
    judged.push(
      ...unnoticedPlaceholders(object, judged),
      ...(isPatch ? [] : await notesOn(asApplied(item, "default"))),
    );
    const placeOf = (path: Problem["path"]): Place => ({ file, line: item.lineOf(path), source });
    objects.push(objectReport({ kind: object.kind, namespace, name }, judged, placeOf));
  }
  const ofFiles = manifests.problems.flatMap((found) => fileEntries(found, named));
  const empty = ofFiles.some(isError) ? [] : emptyInputs(manifests, named, files);
  return { findings: [...ofFiles, ...empty, ...repository.kustomizations.warnings], objects };
}

export async function checkFiles(paths: readonly string[], options: CheckOptions): Promise<Findings> {
  const files = await listManifestFiles(paths);
  return checkManifests(
    await readManifestFiles(files),
    paths.map(displayName),
    options,
    files.map(displayName),
  );
}

/** Each is judged alone, because overlays usually go to different clusters. */
export const checkKustomizations = (folders: readonly string[], options: CheckOptions): Promise<Findings[]> =>
  pLimit(1).map(folders, async (folder) =>
    checkManifests(await buildKustomization(folder), [displayName(folder)], options),
  );
