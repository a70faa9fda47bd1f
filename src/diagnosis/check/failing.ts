// `check --cluster`: the HPAs and ExternalMetrics that fail right now, however valid they are.
import { problem } from "../../../scalers/contract/problem.js";
import { externalMetricNames, hpaFailure } from "../../plans/hpa-status.js";
import { servedKeyOf } from "../../resources/external-metric.js";
import type { Hpa } from "../../resources/hpa.js";
import { EXTERNAL_METRIC, HPA, type Kind, SCALED_OBJECT } from "../../resources/kinds.js";
import { controllerOf, type KubeObject, objectKey } from "../../resources/object.js";
import { type ExternalMetric, stateOfHpa, storedFailure, type Verdict } from "../fleet/state.js";
import { describeSince } from "../span.js";
import type { UserCluster } from "../user-cluster.js";
import { type ObjectReport, objectReport } from "./report.js";

/**
 * Adds to `reports`, so that every HPA that users wrote has one. A generated HPA has one only while it fails, and that
 * is only a warning unless Plimsoll serves it, since the APIService has a finding of its own.
 */
export async function withFailures(
  cluster: UserCluster,
  namespace: string | undefined,
  reports: readonly ObjectReport[],
  isServing: boolean,
): Promise<ObjectReport[]> {
  const hpas = (await cluster.list<Hpa>(HPA, namespace)) ?? [];
  const metrics = (await cluster.list<ExternalMetric>(EXTERNAL_METRIC, namespace)) ?? [];
  const byName = new Map(
    reports.map((report) => [`${report.kind} ${objectKey(report.namespace, report.name)}`, report]),
  );

  function add({ kind }: Kind, { metadata }: KubeObject, verdict: Verdict | undefined, isError = true): void {
    const key = `${kind} ${objectKey(metadata.namespace, metadata.name)}`;
    const report = byName.get(key) ?? objectReport({ ...metadata, kind }, []);
    byName.set(key, report);
    if (verdict?.state !== "Failing" || report.findings.some(({ severity }) => severity === "error")) return;
    const since = verdict.since ? ` (${describeSince(verdict.since, cluster.now())})` : "";
    const found = problem("failing", [], `it is failing: ${verdict.cause}${since}`, {
      severity: isError ? "error" : "warning",
      remedy: `See: plimsoll explain ${kind.toLowerCase()}/${metadata.name} -n ${metadata.namespace}`,
    });
    byName.set(key, { ...report, findings: [...objectReport(report, [found]).findings, ...report.findings] });
  }

  for (const metric of metrics) add(EXTERNAL_METRIC, metric, storedFailure(metric.status));
  const served = new Map(metrics.map((metric) => [servedKeyOf(metric), metric]));
  for (const hpa of hpas) {
    const used = externalMetricNames(hpa).flatMap(
      (name) => served.get(objectKey(hpa.metadata.namespace, name)) ?? [],
    );
    const verdict = stateOfHpa(hpa, { min: 1, max: Infinity }, used, {});
    if (controllerOf(hpa)?.kind !== SCALED_OBJECT.kind) add(HPA, hpa, verdict);
    else if (verdict.state === "Failing" && hpaFailure(hpa)?.reason !== "ScalingDisabled")
      add(HPA, hpa, verdict, isServing);
  }
  return [...byName.values()];
}
