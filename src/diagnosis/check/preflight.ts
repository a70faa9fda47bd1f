// `check --cluster`: what to know before Plimsoll takes over from KEDA. It changes nothing.
import { policyFrom } from "../../catalog/policy.js";
import { type KedaOperator, watches } from "../../kube/keda-operator.js";
import { kedaOperators } from "../keda.js";
import { Scope } from "../scope.js";
import { lookAtServer } from "../server.js";
import { UserCluster } from "../user-cluster.js";
import { reportOnObjects } from "./cluster-objects.js";
import { withFailures } from "./failing.js";
import { apiServiceOwner, crdOwnership, type Result, unchecked, webhooks } from "./keda-install.js";
import { obstaclesByNamespace } from "./obstacles.js";
import type { CheckOptions } from "./options.js";
import { clusterObjectNamespaceOf, mainOperator, planMove } from "./plan.js";
import type { Findings } from "./report.js";
import { reportOnHpas } from "./served-metrics.js";
import { serverRights } from "./server-rights.js";

function operators(found: KedaOperator[] | undefined): Result[] {
  if (!found) return [unchecked("the Leases and pods that show whether KEDA's operator runs")];
  if (found.length === 0)
    return [{ severity: "ok", message: "KEDA's operator holds no Lease, so Plimsoll's controllers may run" }];
  return found.map(({ lease, namespaces }) => ({
    severity: "note",
    message: Array.isArray(namespaces)
      ? `KEDA's operator holds the Lease ${lease} and watches ${namespaces.join(", ")}, so Plimsoll's controllers stand by there`
      : `KEDA's operator holds the Lease ${lease}, so Plimsoll's controllers stand by`,
    remedy:
      "They take over a namespace once it is out of that operator's WATCH_NAMESPACE, or the operator is scaled to zero.",
  }));
}

function unattended(leftToKeda: string[], found: KedaOperator[] | undefined): Result[] {
  if (!found) return [];
  return leftToKeda
    .filter((namespace) => !found.some((operator) => watches(operator, namespace, leftToKeda)))
    .map((namespace) => ({
      severity: "error",
      message: `nothing runs the namespace ${namespace}: --leave-to-keda names it, and no KEDA operator watches it`,
      remedy:
        "Add it to KEDA's WATCH_NAMESPACE and see that its operator runs, or take it out of --leave-to-keda.",
    }));
}

export async function checkCluster(flags: CheckOptions): Promise<Findings> {
  const cluster = new UserCluster(flags);
  const scope = new Scope(cluster, flags.namespace);
  const keda = await kedaOperators(cluster, flags.kedaNamespace, []);
  const rights = await serverRights(cluster, flags.serverNamespace);
  const server = await lookAtServer(cluster, { serverNamespace: rights.namespace });
  const { provider, leftToKeda } = server;

  // Beside KEDA, ClusterTriggerAuthentications' Secrets are where it reads them, and the plan tells Plimsoll so.
  const operator = mainOperator(keda ?? []);
  const policy = await policyFrom(flags, operator ? clusterObjectNamespaceOf(operator) : server.namespace);
  const { clusterObjectNamespace } = policy;
  const { reports, findings: ofSharing } = await reportOnObjects(scope, policy, flags.at);
  const results: Record<string, Result[]> = {
    crds: await crdOwnership(cluster),
    "api-service": [apiServiceOwner(provider)],
    operator: [...operators(keda), ...unattended(leftToKeda, keda)],
    webhook: await webhooks(cluster),
    rights: [rights.finding],
    unchecked: [...scope.forbidden].map(unchecked),
  };
  const findings = Object.entries(results).flatMap(([code, list]) =>
    list.map(({ severity, ...rest }) => ({ severity, code, ...rest })),
  );
  const plan = planMove({
    obstacles: await obstaclesByNamespace(scope, reports, clusterObjectNamespace, rights),
    operators: keda ?? [],
    leftToKeda,
    plimsollLeads: server.leader !== undefined,
    isComplete: scope.namespace === undefined && scope.forbidden.size === 0 && keda !== undefined,
    clusterObjectNamespace,
    allowances: flags,
  });
  const ofHpas = await reportOnHpas(cluster, policy, flags);
  const objects = await withFailures(cluster, scope.namespace, [...reports, ...ofHpas], !server.apiOutage);
  return { findings: [...findings, ...ofSharing], objects, plan };
}
