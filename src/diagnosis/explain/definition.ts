// The definition and credentials links. They are judged as `check` judges them, and no token is minted.
import type { DefinitionKind } from "../../rules/definition-kinds.js";
import { type Definition, resolveDefinition } from "../../catalog/definition.js";
import { authenticationOf } from "../../credentials/authentication.js";
import { describeReference, referenceTo } from "../../sources/source.js";
import { conditionOf } from "../../plans/conditions.js";
import type { Status } from "../../plans/step.js";
import { CLUSTER_TRIGGER_AUTHENTICATION } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import type { TriggerReport } from "../../resources/trigger.js";
import { isError, locateProblem, type Problem } from "../../../scalers/contract/problem.js";
import { valueAt } from "../../rules/fields.js";
import { review } from "../../rules/review.js";
import { policyFrom } from "../../catalog/policy.js";
import { reportOf } from "./reading.js";
import { BrokenLink, type Chain } from "./chain.js";

export type Reported = Status & {
  observedGeneration?: number;
  code?: string;
  triggers?: TriggerReport[];
  warnings?: string[];
};

export const isCurrent = ({ metadata, status }: Manifest<Reported>): boolean =>
  status !== undefined && (status.observedGeneration ?? metadata.generation) === metadata.generation;

function describeEach(problems: readonly Problem[]): string[] {
  const lines = problems.map((found) =>
    found.code === "unchecked" || found.path.length === 0 ? found.message : locateProblem(found),
  );
  return [...new Set(lines)];
}

/** The server may have plug-ins and another --cluster-object-namespace, so on those two its word wins. */
function asServerSees(object: Manifest<Reported>, found: Problem): Problem[] {
  const { status, metadata } = object;
  const ready = status?.observedGeneration === metadata.generation && conditionOf(status, "Ready");
  if (!ready || !isError(found)) return [found];
  if (found.path.at(-1) === "type")
    return ready.reason?.endsWith("CheckFailed")
      ? [{ ...found, path: [], message: ready.message ?? "", remedy: undefined }]
      : [];
  if (valueAt(object, [...found.path, "kind"]) !== CLUSTER_TRIGGER_AUTHENTICATION.kind) return [found];
  const index = found.path.find((step) => typeof step === "number");
  const report = index === undefined ? status : reportOf(status, index);
  return report?.code === undefined ? [] : [found];
}

export async function checkDefinition<Spec>(
  chain: Chain,
  kind: DefinitionKind<Spec>,
  object: Manifest<Reported>,
): Promise<Definition<Spec>> {
  const { cluster, namespace, flags } = chain;
  const { fetch } = cluster;
  chain.subject.status = object.status;
  // What the server's flags forbid shows in the reading.
  const permissive = { ...flags, allowPodIdentity: ["*"], allowLinkLocal: true, backendTimeout: 0 };
  const policy = await policyFrom(permissive, chain.server.namespace);
  const all = await review(object, { fetch, policy });
  const problems = all.flatMap((found) => asServerSees(object, found));
  const isOfTarget = ({ path }: Problem): boolean => path[1] === "scaleTargetRef";
  const described = describeReference(referenceTo(kind.resource, namespace, object.metadata.name));
  const edit = `kubectl edit ${kind.resource.kind.toLowerCase()} ${object.metadata.name} -n ${namespace}`;

  const errors = problems.filter(isError);
  const faults = errors.filter((found) => found.code !== "reference" || isOfTarget(found));
  const ignored = describeEach(problems.filter(({ code }) => code === "ignored"));
  const definition = await resolveDefinition(kind, object, fetch, policy);
  if (faults.length > 0 || definition.problem !== undefined) {
    throw new BrokenLink(
      "definition",
      [`${described} cannot be used`, ...describeEach(faults), ...ignored],
      `Correct the manifest, or the live object with: ${edit}`,
    );
  }
  const triggers = kind.triggers(definition.spec);
  chain.subject.triggers = triggers;
  chain.subject.podSpec = () => kind.scope(definition.spec, namespace, fetch).podSpec();
  const traps = describeEach(problems.filter(({ code, path }) => code === "trap" && path[0] === "metadata"));
  chain.ok(
    "definition",
    `${described} is valid, and reads ${triggers.map(({ type }) => type).join(", ")}`,
    ...[...ignored, ...traps].map((text) => `warning: ${text}`),
  );

  if (errors.length > 0) {
    throw new BrokenLink(
      "credentials",
      describeEach(errors),
      "Create what is missing or correct the reference. Plimsoll picks the change up without a restart.",
    );
  }
  const unseen = describeEach(problems.filter((found) => found.code === "unchecked" && !isOfTarget(found)));
  const sources = triggers.flatMap(({ authenticationRef, metadata }) => [
    ...(authenticationRef ? [describeReference(authenticationOf(namespace, authenticationRef))] : []),
    ...(Object.keys(metadata).some((key) => key.endsWith("FromEnv")) ? ["the workload's variables"] : []),
  ]);
  const isOverruled = problems.length < all.length;
  // Only the server knows that a store is down, or lacks a key.
  const reported = (object.status?.warnings ?? []).filter((text) => !ignored.includes(text));
  if (unseen.length > 0)
    chain.unchecked("credentials", ...unseen, ...reported.map((text) => `warning: ${text}`));
  else if (isOverruled && sources.length > 0 && conditionOf(object.status, "Ready")?.status !== "True")
    chain.unchecked("credentials", "only the server can follow them, and a fault shows in the reading");
  else
    chain.ok(
      "credentials",
      sources.length > 0 ? `found through ${[...new Set(sources)].join(", ")}` : "it refers to none",
    );
  return definition;
}
