// Examines a trigger, for the server and for every report alike. It goes on past what is missing, so that an
// HPA can be built without credentials and one mistake does not hide the next.
import { cautionsOf, differencesOf } from "../../scalers/contract/cautions.js";
import type { Prepared, Scaler, WorkInProgress } from "../../scalers/contract/index.js";
import { withoutUnreadVariables } from "../../scalers/contract/parameters.js";
import { workInProgressOf } from "../../scalers/contract/prepare.js";
import { type Problem, problem } from "../../scalers/contract/problem.js";
import { problemIn } from "../../scalers/contract/refusals.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import { roundToMilli } from "../../scalers/kit/quantity.js";
import { triggerMetricName } from "../resources/names.js";
import { isResourceTrigger, type TriggerSpec } from "../resources/trigger.js";
import { Parameters } from "./parameters.js";
import { prepare } from "./preparation.js";
import type { TriggerScope } from "./scope.js";
import { gatherSupplies, type Supplies, withMissingKeys } from "./supplies.js";

export interface ExaminedTrigger extends Pick<Supplies, "failure" | "failsWithinAuthentication"> {
  index: number;
  spec: TriggerSpec;
  scaler?: Scaler;
  secrets: readonly string[];
  metricName?: string;
  target?: number;
  activation: number;
  workInProgress: WorkInProgress;
  /** Whether its backend counts finished items. Absent if the trigger is too faulty to tell. */
  countsFinished?: boolean;
  /** Only if it may be read. */
  prepared?: Prepared<unknown, unknown>;
  /** With credentials that are renewed: which parameters, when last, and what it was prepared as with their first values. */
  renewed?: { parameters: string[]; at: number; first: Prepared<unknown, unknown> };
  /** What stops it, and what it ignores. Paths start at the trigger. */
  problems: Problem[];
  /** Its type, parameters or target are wrong in the manifest itself, so no HPA metric can be made of it. */
  invalid: boolean;
  /** Its traps and its differences from KEDA, which the server has no use for. */
  advice(): Problem[];
}

const unsupportedType = (type: string, known: Iterable<string>): Problem =>
  problem("unsupported", ["type"], `the trigger type "${type}" is not supported${didYouMean(type, known)}`, {
    remedy:
      "for a type that Plimsoll lacks, leave the namespace to KEDA with --leave-to-keda, or use an external scaler or a plug-in",
  });

type Role = "target" | "activation";

const namesWithRole = ({ parameters }: Scaler, role: Role): string[] =>
  Object.keys(parameters).filter((name) => parameters[name]?.role === role);

const numberWithRole = (scaler: Scaler, values: Record<string, unknown>, role: Role): number | undefined =>
  namesWithRole(scaler, role)
    .map((name) => values[name])
    .find((value) => typeof value === "number");

function targetProblems(parameters: Parameters, target: number | undefined, errors: Problem[]): Problem[] {
  const names = namesWithRole(parameters.scaler, "target");
  const isOfTarget = ({ path }: Problem): boolean => names.includes(parameters.nameAt(path) ?? "");
  if (errors.some(isOfTarget) || names.some((name) => parameters.isHidden(name))) return [];
  const given = names.find((name) => parameters.parsed.given[name]) ?? names[0] ?? "";
  const field = `metadata.${names.join(" or ")}`;
  if (target !== undefined)
    return target > 0 ? [] : [problem("invalid", ["metadata", given], `${field} must be at least 0.001`)];
  const unset = parameters.parsed.unset.filter(isOfTarget);
  const related = names.slice(1).map((name) => ["metadata", name]);
  return unset.length > 0
    ? unset
    : [problem("invalid", ["metadata", given], `${field} is required`, { cause: "missing", related })];
}

function beforeRenewal(
  { scaler, spec, supplies }: Parameters,
  scope: TriggerScope,
): ExaminedTrigger["renewed"] {
  const { auth, renewal, podIdentity } = supplies.authentication ?? {};
  if (!renewal) return undefined;
  const authentication = { auth: { ...auth, ...renewal.first }, podIdentity };
  const first = prepare(
    new Parameters(scaler, spec, { ...supplies, authentication }, scope.series),
    scope,
  ).prepared;
  return first && { parameters: Object.keys(renewal.first), at: renewal.at, first };
}

export function targetOf(scaler: Scaler, values: Record<string, unknown>): number | undefined {
  const target = scaler.target?.(values) ?? numberWithRole(scaler, values, "target") ?? scaler.defaultTarget;
  return target && roundToMilli(target);
}

function judge(parameters: Parameters, index: number, scope: TriggerScope): Partial<ExaminedTrigger> {
  const { scaler, parsed, supplies, facts } = parameters;
  const { values } = parsed;
  const errors = parameters.certain(parsed.errors);
  let metricName: string | undefined;
  let target: number | undefined;
  if (!scaler.backendNamesMetrics) {
    const base = scaler.metricName ? scaler.metricName(values, { namespace: scope.namespace }) : scaler.type;
    metricName = base === undefined ? undefined : triggerMetricName(index, base);
    target = targetOf(scaler, values);
    if (scope.needsTarget) errors.push(...targetProblems(parameters, target, errors));
  }
  const faults = errors.map((found) => parameters.attribute(found));
  const canPrepare = faults.length === 0 && parsed.errors.length === 0;
  const { prepared, problems = [] } = canPrepare ? prepare(parameters, scope) : {};

  // A function of cautions is a plug-in's code, which gives only traps. The server does not run it.
  const cautions = (): Problem[] => cautionsOf(scaler, facts).map((found) => parameters.blank(found));
  const isIgnored = ({ code }: Problem): boolean => code === "ignored";
  const unset = parameters.certain(parsed.unset).filter((found) => ![...errors, ...problems].includes(found));
  return {
    ...{ metricName, target, prepared },
    secrets: parameters.secrets,
    failure: supplies.failure,
    failsWithinAuthentication: supplies.failsWithinAuthentication,
    renewed: prepared && beforeRenewal(parameters, scope),
    activation: numberWithRole(scaler, values, "activation") ?? 0,
    workInProgress: workInProgressOf(scaler, values, scope),
    countsFinished: scaler.countsFinished?.(values) ?? false,
    invalid: faults.some(({ code, path }) => code !== "reference" && path[0] === "metadata"),
    problems: [
      ...withMissingKeys([...faults, ...supplies.problems, ...problems], supplies),
      ...parsed.warnings,
      ...unset.map(({ path, message }) => problem("ignored", path, message)),
      ...parameters.unreadAuthentication(),
      ...(typeof scaler.cautions === "function" ? [] : cautions().filter(isIgnored)),
    ],
    advice: () => [
      ...cautions().filter((found) => !isIgnored(found)),
      // KEDA has no ExternalMetric to differ from.
      ...(scope.series === "one"
        ? differencesOf(scaler, { ...facts, wantsWorkInProgress: scope.wantsWorkInProgress })
        : []),
    ],
  };
}

async function examineTrigger(
  spec: TriggerSpec,
  index: number,
  scope: TriggerScope,
): Promise<ExaminedTrigger> {
  const scaler = await scope.scalers.get(spec.type);
  const bare = {
    index,
    spec,
    scaler,
    secrets: [],
    activation: 0,
    workInProgress: "unknown" as const,
    invalid: false,
    problems: [],
    advice: () => [],
  };
  if (!scaler)
    return { ...bare, invalid: true, problems: [unsupportedType(spec.type, scope.scalers.keys())] };

  const supplies = await gatherSupplies(
    { ...spec, metadata: withoutUnreadVariables(scaler, spec.metadata) },
    scope,
  );
  let parameters: Parameters | undefined;
  try {
    parameters = new Parameters(scaler, spec, supplies, scope.series);
    return { ...bare, ...judge(parameters, index, scope) };
  } catch (error) {
    // A scaler that throws from its declaration fails only its own trigger.
    const found = problemIn(error);
    return { ...bare, problems: [parameters?.blank(parameters.attribute(found)) ?? found] };
  }
}

/** Without cpu and memory, which have nothing to read. */
export const examineTriggers = (
  triggers: readonly TriggerSpec[],
  scope: TriggerScope,
): Promise<ExaminedTrigger[]> =>
  Promise.all(
    triggers.flatMap((trigger, index) =>
      isResourceTrigger(trigger) ? [] : examineTrigger(trigger, index, scope),
    ),
  );
