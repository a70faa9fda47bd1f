// Turns a trigger that the rules have examined into something that can be read, or into the reason why not.
import { asMetricError } from "../../scalers/contract/errors.js";
import { type MetricError, misconfigured, type Prepared, type Scaler } from "../../scalers/contract/index.js";
import { MAX_TIMEOUT_MS } from "../../scalers/contract/limits.js";
import { describeProblems, locateProblem, type ProblemCode } from "../../scalers/contract/problem.js";
import { hashOf } from "../base/hash.js";
import { triggerMetricName, unresolvedMetricName } from "../resources/names.js";
import type { TriggerScope } from "../rules/scope.js";
import type { ExaminedTrigger } from "../rules/trigger.js";
import { redact } from "./redact.js";

/** A read with everything that it needs. */
export interface Binding {
  scaler: Scaler;
  namespace: string;
  owner: string;
  series: TriggerScope["series"];
  /** False where nothing scales on this trigger alone, as under a formula. */
  needsTarget: boolean;
  endpoint: unknown;
  query: unknown;
  timeoutMs: number;
  /** The shortest time between two reads. */
  minIntervalMs?: number;
  /** What to listen to for word that the value may have changed. */
  channel?: string;
  /** Equal for bindings that may share a client. */
  clientKey: string;
  /** Equal for bindings that may share a reading. */
  key: string;
  /** Of two bindings with one key, the later has the renewed token or certificate. */
  renewedAt?: number;
  secrets: readonly string[];
  /** An answer with no series is a reading, and not an error. */
  allowsNoSeries?: boolean;
}

interface TriggerFacts extends Pick<
  ExaminedTrigger,
  "index" | "spec" | "target" | "activation" | "workInProgress" | "countsFinished"
> {
  /** The name in the HPA. Absent while it depends on something missing, or on the backend. */
  metricName?: string;
  backendNamesMetrics: boolean;
  /** For status. Each starts with a field of the trigger. */
  warnings: string[];
  /** The code of the first problem that keeps it from being read. */
  code?: ProblemCode;
}

export type Trigger = TriggerFacts &
  (
    | { binding: Binding; error?: undefined; invalid?: undefined }
    | {
        binding?: undefined;
        error: MetricError;
        /** The fault is in the manifest itself, so no Secret or backend can mend it. */
        invalid: boolean;
      }
  );

/** The trigger's name in status and logs. */
export const reportName = ({ metricName, index, spec, backendNamesMetrics }: Trigger): string =>
  metricName ?? (backendNamesMetrics ? triggerMetricName(index, spec.type) : unresolvedMetricName(index));

export function bind(
  scaler: Scaler,
  { endpoint, query, ...prepared }: Prepared<unknown, unknown>,
  { secrets, renewed }: Pick<ExaminedTrigger, "secrets" | "renewed">,
  scope: Pick<
    TriggerScope,
    "namespace" | "owner" | "series" | "needsTarget" | "timeoutMs" | "defaultTimeoutMs"
  >,
): Binding {
  const { namespace, owner, series, needsTarget } = scope;
  const defaultTimeoutMs = Math.max(scaler.defaultTimeoutMs ?? 0, scope.defaultTimeoutMs);
  const timeoutMs = Math.min(scope.timeoutMs || prepared.timeoutMs || defaultTimeoutMs, MAX_TIMEOUT_MS);
  const named = renewed?.first ?? { endpoint, query };
  // Someone who holds a mere copy of the first token must not share the client that gets its renewals.
  const clientKey = hashOf([scaler.type, named.endpoint, renewed?.parameters]);
  const minIntervalMs = prepared.minIntervalMs ?? scaler.minIntervalMs;
  // Only a target from the backend is checked with the reading.
  const checksTarget = needsTarget && scaler.backendNamesMetrics;
  const key = hashOf([namespace, clientKey, named.query, series, timeoutMs, minIntervalMs, !!checksTarget]);
  return {
    scaler,
    namespace,
    owner,
    series,
    needsTarget,
    endpoint,
    query,
    timeoutMs,
    minIntervalMs,
    channel: prepared.channel,
    clientKey,
    key,
    renewedAt: renewed?.at,
    secrets,
  };
}

export function toTrigger(examined: ExaminedTrigger, scope: TriggerScope): Trigger {
  const { index, spec, scaler, prepared, problems, secrets, metricName, target, activation, invalid } =
    examined;
  const ignored = problems.filter(({ code }) => code === "ignored");
  const facts: TriggerFacts = {
    ...{ index, spec, metricName, target, activation },
    workInProgress: examined.workInProgress,
    countsFinished: examined.countsFinished,
    backendNamesMetrics: scaler?.backendNamesMetrics ?? false,
    warnings: ignored.map(locateProblem),
  };
  if (scaler && prepared) return { ...facts, binding: bind(scaler, prepared, examined, scope) };
  const faults = problems.filter(({ code }) => code !== "ignored");
  // The failure keeps its own code, which tells an API server that is down from a Secret that is missing.
  // A misplaced or misspelt key comes last, as the likely cause of whatever else is wrong.
  const error =
    examined.failure === undefined || invalid
      ? misconfigured(describeProblems([...faults, ...ignored]))
      : asMetricError(examined.failure);
  return { ...facts, error: redact(error, secrets), invalid, code: faults[0]?.code };
}
