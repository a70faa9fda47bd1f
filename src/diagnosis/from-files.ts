// For the commands that work on one object from manifest files.
import { describeProblems, type Problem } from "../../scalers/contract/problem.js";
import { Schedules } from "../catalog/schedules.js";
import { type Kind, NAMESPACE } from "../resources/kinds.js";
import { selectsLabels } from "../resources/label-selector.js";
import type { KubeObject, Manifest } from "../resources/object.js";
import type { ScaledObjectSpec } from "../resources/scaled-object.js";
import { QUOTA_KINDS } from "../resources/scaling-quota.js";
import { SCHEDULE_KINDS } from "../resources/scaling-schedule.js";
import { malformedTargetWait } from "../resources/target-wait.js";
import { validate } from "../resources/validation.js";
import { generatedHpaProblems } from "../rules/hpa.js";
import { FileSource, RENDER_OVERLAY } from "../sources/file-source.js";
import { listManifestFiles, readManifestFiles } from "../sources/manifest-files.js";
import { describeProblem, isKustomization } from "../sources/manifest-text.js";
import { describeReference, type ObjectSource } from "../sources/source.js";
import { type NamedKind, parseObjectName } from "./object-name.js";

type Wanted = Kind & NamedKind;

/** Throws unless exactly one object in the files fits, and can be used. */
export function locate(
  source: FileSource,
  text: string,
  namespace: string | undefined,
  among: readonly [Wanted, ...Wanted[]],
): Manifest {
  const { kinds, name } = parseObjectName(text, among);
  const known = source
    .references()
    .filter((each) =>
      kinds.some(({ kind, apiVersion }) => kind === each.kind && apiVersion === each.apiVersion),
    );
  const named = known.filter((each) => each.name === name);
  const [found, ...others] = named.filter((each) => (namespace ?? each.namespace) === each.namespace);
  if (found && others.length > 0)
    throw new Error(
      `${text} could be ${[found, ...others].map(describeReference).join(" or ")}; give KIND/NAME or -n`,
    );
  const likeliest =
    kinds.find(({ kind }) => kind === (found ?? named[0] ?? known[0])?.kind) ?? kinds[0] ?? among[0];
  const object = found && source.store(likeliest).get(found.namespace, name);
  if (object) return object;
  throw source.explainAbsence(likeliest, found?.namespace ?? namespace ?? "default", name);
}

/** What a ScaledObject's definition lets pass, though a cluster would not scale it as written. */
export const unusableSettings = (object: Manifest, spec: ScaledObjectSpec): Problem[] => [
  ...malformedTargetWait(object),
  ...generatedHpaProblems(spec),
];

/** A share depends on what the quota's other members want, so files can only tell that there is one. */
export function quotaNotes(
  source: ObjectSource,
  { metadata: { namespace = "", labels } }: KubeObject,
): string[] {
  const itsNamespace = source.store(NAMESPACE).get(undefined, namespace);
  return QUOTA_KINDS.flatMap((kind) =>
    source
      .store(kind)
      .values()
      .filter(({ metadata }) => (metadata.namespace ?? namespace) === namespace)
      .flatMap((quota) => {
        const { spec, problems = [] } = validate(kind, quota);
        const name = `${kind.kind} ${quota.metadata.name}`;
        if (!spec) return `${name} is invalid: ${describeProblems(problems)}.`;
        const selects =
          selectsLabels(spec.selector, labels) &&
          (!itsNamespace || selectsLabels(spec.namespaceSelector ?? {}, itsNamespace.metadata.labels));
        return selects ? `${name} is left out, so the real count may be lower.` : [];
      }),
  );
}

export async function loadFiles(
  options: { filename?: string[]; namespace?: string },
  warn: (message: string) => void,
): Promise<FileSource> {
  const source = new FileSource(options.namespace ?? "default");
  const manifests = await readManifestFiles(await listManifestFiles(options.filename ?? []));
  source.load(manifests);
  const overlay = manifests.objects.find(
    ({ object }) =>
      isKustomization(object) && Object.keys(object).some((key) => /^(patches|replacements)/.test(key)),
  );
  if (overlay) warn(`the patches of ${overlay.file} are not applied; ${RENDER_OVERLAY}`);
  // First, because a document that could not be read is the likely cause of whatever is then missing.
  source.problems.map(describeProblem).forEach(warn);
  const schedules = new Schedules(source);
  for (const kind of SCHEDULE_KINDS)
    for (const schedule of source.store(kind).values()) {
      const { problems } = schedules.resolve(schedule);
      if (problems.length > 0)
        warn(`${kind.kind} ${schedule.metadata.name} is left out: ${describeProblems(problems)}`);
    }
  return source;
}
