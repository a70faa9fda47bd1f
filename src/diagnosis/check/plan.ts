// The end of `check --cluster`: which namespaces can move from KEDA now, and the values for the two charts.
import type { PolicySettings } from "../../catalog/policy.js";
import { flagOf, variableOf } from "../../kube/keda-pod.js";
import { type KedaOperator, watches } from "../../kube/keda-operator.js";
import { KEDA_NAMESPACE } from "../../resources/names.js";

export interface Plan {
  /** Plimsoll runs these already. */
  moved: string[];
  movable: string[];
  held: { namespace: string; reasons: string[] }[];
  /** Absent unless every namespace was checked, since values that leave one out would move it. */
  values?: { plimsoll: object; keda: object };
}

export interface Situation {
  /** For each namespace with keda.sh objects, what keeps it with KEDA. */
  obstacles: Map<string, string[]>;
  operators: KedaOperator[];
  leftToKeda: string[];
  plimsollLeads: boolean;
  isComplete: boolean;
  clusterObjectNamespace: string;
  /** The objects were judged with these, so the server needs them too. */
  allowances: PolicySettings;
}

export const homeOf = (operator: KedaOperator | undefined): string =>
  operator?.lease.split("/")[0] ?? KEDA_NAMESPACE;

/** The one that the chart's values are for: the operator that runs the most. */
export const mainOperator = (operators: readonly KedaOperator[]): KedaOperator | undefined =>
  operators.find(({ namespaces }) => !Array.isArray(namespaces)) ??
  operators.toSorted((a, b) => b.namespaces.length - a.namespaces.length)[0];

/** Where KEDA finds the Secrets of ClusterTriggerAuthentications. */
export const clusterObjectNamespaceOf = (operator: KedaOperator): string =>
  (operator.pod && variableOf(operator.pod, "KEDA_CLUSTER_OBJECT_NAMESPACE")) || homeOf(operator);

function allowanceValues(settings: PolicySettings): object {
  const { allowPodIdentity, allowLinkLocal, allowVaultAddress, filepathAuthRootPath, scaler } = settings;
  const extraArgs = [
    allowLinkLocal && "--allow-link-local",
    allowVaultAddress && `--allow-vault-address=${allowVaultAddress.join()}`,
    filepathAuthRootPath && `--filepath-auth-root-path=${filepathAuthRootPath}`,
    scaler && `--scaler=${scaler.join()}`,
  ].filter(Boolean);
  return { ...(allowPodIdentity && { allowPodIdentity }), ...(extraArgs.length > 0 && { extraArgs }) };
}

function valuesFor(
  held: string[],
  { operators, clusterObjectNamespace, allowances }: Situation,
): Plan["values"] {
  const operator = mainOperator(operators);
  const home = homeOf(operator);
  const flag = (name: string): string | undefined => operator?.pod && flagOf(operator.pod, name);
  // KEDA reads Secrets only in the namespaces that it watches, those of ClusterTriggerAuthentications included.
  const left = held.length > 0 ? [...new Set([...held, clusterObjectNamespace])].sort() : [];
  const service = flag("operator-service-name") ?? "keda-operator";
  const keda = {
    namespace: home,
    ...(left.length > 0 && {
      operator: `${service}.${home}.svc:9666`,
      secretName: flag("cert-secret-name") ?? "kedaorg-certs",
    }),
  };
  return {
    plimsoll: {
      leaveToKeda: left,
      keda,
      clusterObjectNamespace,
      ...allowanceValues(allowances),
      crds: { keda: false },
      dryRun: false,
      apiService: { enabled: true },
    },
    keda: {
      // An empty watchNamespace would mean every namespace.
      ...(left.length > 0 ? { watchNamespace: left.join() } : { operator: { replicaCount: 0 } }),
      metricsServer: { enabled: false },
      certificates: { operator: { apiServicePatching: { enabled: false } } },
      crds: { additionalAnnotations: { "helm.sh/resource-policy": "keep" } },
    },
  };
}

/** `undefined` when there is nothing to move. */
export function planMove(situation: Situation): Plan | undefined {
  const { obstacles, operators, leftToKeda, plimsollLeads } = situation;
  const isMoved = (namespace: string): boolean =>
    plimsollLeads &&
    !leftToKeda.includes(namespace) &&
    !operators.some((operator) => watches(operator, namespace, leftToKeda));
  const namespaces = [...obstacles.keys()].sort();
  const kedas = namespaces.filter((namespace) => !isMoved(namespace));
  if (kedas.length === 0 && operators.length === 0 && leftToKeda.length === 0) return undefined;

  const blocked = kedas.filter((namespace) => obstacles.get(namespace)?.length);
  const held = kedas.flatMap((namespace) => {
    if (blocked.includes(namespace)) return { namespace, reasons: obstacles.get(namespace) ?? [] };
    const reasons = ["KEDA watches it for the Secrets of ClusterTriggerAuthentications, so it moves last"];
    return blocked.length > 0 && namespace === situation.clusterObjectNamespace ? { namespace, reasons } : [];
  });
  return {
    moved: namespaces.filter(isMoved),
    movable: kedas.filter((namespace) => !held.some((each) => each.namespace === namespace)),
    held,
    values: situation.isComplete ? valuesFor(blocked, situation) : undefined,
  };
}
