// What a user can see of Plimsoll itself: where it runs, whether it answers, and who leads.
import { splitList } from "../../scalers/contract/values.js";
import { DEFAULT_NAMESPACE } from "../catalog/policy.js";
import type { Lease } from "../kube/lease.js";
import { LEASE } from "../resources/kinds.js";
import { LEFT_TO_KEDA } from "../resources/names.js";
import { apiOutage, noLeader, type Outage } from "./outage.js";
import type { Provider, UserCluster } from "./user-cluster.js";

export interface ServerOptions {
  serverNamespace?: string;
  leaderElectResourceName?: string;
  /** For a command that cannot be told the Lease's name: if none has the usual one, any in the namespace counts. */
  takesAnyLease?: boolean;
}

export interface Server {
  provider: Provider;
  namespace: string;
  /** Absent if the user may not read them. */
  leases?: Lease[];
  /** The one of them that is held. */
  leader?: Lease;
  /** The `--leave-to-keda` of whoever last held them. */
  leftToKeda: string[];
  /** Why HPAs get no external metric from Plimsoll. */
  apiOutage?: Outage;
  /** Set if it is known that no replica leads. */
  noLeader?: Outage;
}

async function leasesOf(
  cluster: UserCluster,
  namespace: string,
  name: string,
  orAny = false,
): Promise<Lease[] | undefined> {
  const all = await cluster.list<Lease>(LEASE, namespace);
  // With --watch-namespace the name has a suffix.
  const named = all?.filter(({ metadata }) => metadata.name.startsWith(name));
  if (named) return named.length === 0 && orAny ? all : named;
  // The view role may get the Lease that has the default name. That says nothing of one with another name.
  const usual = await cluster.get<Lease>(LEASE, namespace, name);
  return usual?.length ? usual : undefined;
}

export async function lookAtServer(cluster: UserCluster, options: ServerOptions): Promise<Server> {
  const provider = await cluster.provider();
  const service = provider.isPlimsoll ? provider.service : undefined;
  const known = options.serverNamespace ?? service?.namespace;
  const namespace = known ?? DEFAULT_NAMESPACE;
  const name = options.leaderElectResourceName ?? service?.name ?? "plimsoll";
  const leases = await leasesOf(cluster, namespace, name, options.takesAnyLease);
  const leader = leases?.find((lease) => cluster.isHeld(lease));
  return {
    provider,
    namespace,
    leases,
    leader,
    leftToKeda: (leases ?? []).flatMap(({ metadata }) =>
      splitList(metadata.annotations?.[LEFT_TO_KEDA] ?? ""),
    ),
    apiOutage: apiOutage(provider, namespace),
    noLeader: leases && !leader ? noLeader(leases[0], namespace, name, known === undefined) : undefined,
  };
}
