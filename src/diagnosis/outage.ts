// Whether Plimsoll itself is at fault. What an object's status says is then out of date.
import type { Lease } from "../kube/lease.js";
import { EXTERNAL_API } from "../resources/metrics-apis.js";
import { keyOf } from "../resources/object.js";
import type { Provider } from "./user-cluster.js";

export interface Outage {
  cause: string;
  /** Kubernetes' own words, or what the fault does. */
  detail?: string;
  since?: string;
  remedy: string;
}

export const throughService = ({ service }: Provider): string =>
  service ? ` through the Service ${service.namespace}/${service.name}` : "";

export function apiOutage(provider: Provider, serverNamespace: string): Outage | undefined {
  const { registered, isPlimsoll, failure, apiService } = provider;
  const name = EXTERNAL_API.apiService;
  if (!registered)
    return {
      cause: `${name} does not exist, so nothing serves external metrics`,
      remedy: "Install Plimsoll (docs/install.md). With the chart, set apiService.enabled=true.",
    };
  if (!isPlimsoll)
    return {
      cause: `${name} goes to another adapter${throughService(provider)}, and not to Plimsoll`,
      remedy: "A cluster has only one. Run plimsoll check --cluster, then follow docs/migration.md.",
    };
  if (failure === undefined) return undefined;
  return {
    cause: `${name} gets no answer${throughService(provider)}`,
    detail: failure,
    since: apiService?.status?.conditions?.find(({ status }) => status === "False")?.lastTransitionTime,
    remedy: `See that Plimsoll's pods are ready (kubectl get pods -n ${serverNamespace}), and that the control plane can reach their port 6443.`,
  };
}

/** `lapsed` is Plimsoll's Lease, if there is one. */
export const noLeader = (
  lapsed: Lease | undefined,
  namespace: string,
  name: string,
  isGuess: boolean,
): Outage => ({
  cause: `no leader: ${lapsed ? `nobody renews the Lease ${keyOf(lapsed)}` : `there is no Lease ${namespace}/${name}`}`,
  detail: "nothing wakes, sleeps, starts a Job or updates status",
  since: lapsed?.spec?.renewTime?.replace(/\.\d+/, ""),
  remedy: `Read the log (kubectl logs -n ${namespace} deployment/plimsoll). No replica leads with --no-controllers or --dry-run.${isGuess ? " If Plimsoll runs in another namespace, pass --server-namespace." : ""}`,
});
