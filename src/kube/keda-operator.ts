// Whether a Lease is that of a real KEDA operator, and which namespaces it runs. The server and the commands both
// ask here. A tenant can write any Lease or pod in its own namespace, so those only say where to look: outside
// the trusted namespaces, an operator counts only where the API server says that it may write ScaledObjects.
import { groupOf, pathOf, POD, SCALED_OBJECT, SERVICE_ACCOUNT } from "../resources/kinds.js";
import { KEDA_LEASE, KEDA_NAMESPACE } from "../resources/names.js";
import { keyOf, type KubeObject } from "../resources/object.js";
import type { Pod } from "../resources/workload.js";
import { serviceAccountMay } from "./access-review.js";
import type { KubeClient } from "./client.js";
import { hasStatus } from "./errors.js";
import { runsKeda, watchedBy } from "./keda-pod.js";
import type { Lease } from "./lease.js";

export interface KedaOperator {
  /** The key of its Lease. */
  lease: string;
  /** `unknown` is for a Lease in a trusted namespace with neither a pod nor a ServiceAccount to go by. */
  namespaces: "all" | "unknown" | string[];
  /** The pod that holds the Lease, or else one that is about to. */
  pod?: Pod;
}

export interface Inquiry {
  client: Pick<KubeClient, "find" | "pages">;
  /** From `--keda-namespace`. The namespace `keda` is always trusted. */
  trusted?: readonly string[];
  /** Whether the ServiceAccount may write ScaledObjects in `target`, or in every namespace. */
  mayWrite(namespace: string, serviceAccount: string, target?: string): Promise<boolean>;
  /** Where to review an operator that watches every namespace and has rights in only some. */
  namespacesInUse(): string[];
}

/** The API server filters out the nodes' Leases, which are many and are renewed every ten seconds. */
export const WITHOUT_NODE_LEASES = "metadata.namespace!=kube-node-lease";

const USUAL_ACCOUNT = "keda-operator";

// These bound the work that one namespace can cause.
const MOST_PODS = 8;
const MOST_ACCOUNTS = 16;
const MOST_REVIEWED_NAMESPACES = 500;

export const isTrusted = (namespace = "", trusted: readonly string[] = []): boolean =>
  namespace === KEDA_NAMESPACE || trusted.includes(namespace);

const saysKeda = (text: string): boolean => text.includes("keda");

/** A holder's identity is its host name, an underscore and a UUID. */
const hostOf = ({ spec }: Lease): string | undefined =>
  /^[a-z0-9][a-z0-9.-]{0,252}(?=_|$)/.exec(spec?.holderIdentity ?? "")?.[0];

export const isNamedForKeda = (lease: Lease): boolean => saysKeda(lease.metadata.name + hostOf(lease));

export const mayWriteScaledObjects =
  (client: Pick<KubeClient, "request">): Inquiry["mayWrite"] =>
  (namespace, name, target) =>
    serviceAccountMay(
      client,
      { namespace, name },
      {
        verb: "update",
        group: groupOf(SCALED_OBJECT.apiVersion),
        resource: SCALED_OBJECT.plural,
        namespace: target,
      },
    );

/** The pods that match the query and that hold, or campaign for, the Lease as KEDA. */
async function kedaPods({ client }: Inquiry, lease: Lease, query: Record<string, string>): Promise<Pod[]> {
  const pods: Pod[] = [];
  for await (const { items } of client.pages<Pod>(pathOf(POD, lease.metadata.namespace), { query })) {
    pods.push(...items.filter((pod) => runsKeda(pod, lease.metadata.name)));
    if (pods.length >= MOST_PODS) break;
  }
  return pods.slice(0, MOST_PODS);
}

async function holderOf(inquiry: Inquiry, lease: Lease): Promise<Pod | undefined> {
  const host = hostOf(lease);
  if (host === undefined) return undefined;
  const pod = await inquiry.client.find<Pod>(pathOf(POD, lease.metadata.namespace, host));
  // On the host's network, the host name is the node's.
  return pod ?? (await kedaPods(inquiry, lease, { fieldSelector: `spec.nodeName=${host}` }))[0];
}

/** In a rollout, the next pod waits 15 s for the Lease. Counting it now lets Plimsoll stop well before it starts. */
async function withSuccessors(inquiry: Inquiry, lease: Lease, holder: Pod): Promise<Pod[]> {
  const { labels = {} } = holder.metadata;
  const label = ["app", "app.kubernetes.io/name"].find((name) => labels[name]);
  const others = label ? await kedaPods(inquiry, lease, { labelSelector: `${label}=${labels[label]}` }) : [];
  return [holder, ...others.filter(({ metadata }) => metadata.name !== holder.metadata.name)];
}

async function serviceAccountsIn({ client }: Inquiry, namespace: string): Promise<string[]> {
  try {
    for await (const { items } of client.pages<KubeObject>(pathOf(SERVICE_ACCOUNT, namespace))) {
      const names = items.map(({ metadata }) => metadata.name);
      return names.sort((a, b) => Number(saysKeda(b)) - Number(saysKeda(a))).slice(0, MOST_ACCOUNTS);
    }
  } catch (error) {
    // With --watch-namespace, Plimsoll may not list them elsewhere.
    if (!hasStatus(error, 403)) throw error;
  }
  return [USUAL_ACCOUNT];
}

/** The part of `watched` in which the ServiceAccount may write. */
async function writable(
  inquiry: Inquiry,
  namespace: string,
  account: string,
  watched: "all" | string[],
): Promise<"all" | string[]> {
  if (await inquiry.mayWrite(namespace, account)) return watched;
  const targets = new Set(watched === "all" ? [namespace, ...inquiry.namespacesInUse()] : watched);
  const allowed: string[] = [];
  for (const target of [...targets].slice(0, MOST_REVIEWED_NAMESPACES))
    if (await inquiry.mayWrite(namespace, account, target)) allowed.push(target);
  return allowed;
}

const union = (scopes: ("all" | string[])[]): "all" | string[] =>
  scopes.includes("all") ? "all" : [...new Set(scopes.flat())].sort();

/**
 * Resolves to `undefined` for another program's Lease. An operator with no namespaces is one that looks like
 * KEDA and has none of its rights. Rejects with an ApiError.
 */
export async function identifyOperator(inquiry: Inquiry, lease: Lease): Promise<KedaOperator | undefined> {
  const { name, namespace = "" } = lease.metadata;
  const trusted = isTrusted(namespace, inquiry.trusted);
  const holder = await holderOf(inquiry, lease);
  // GitOps controllers also hold Leases and may write ScaledObjects, so the right alone does not make KEDA.
  if (holder && name !== KEDA_LEASE && !runsKeda(holder, name)) return undefined;
  // The control plane's own Leases have no pod either, and some providers put KEDA beside them.
  if (!holder && !isNamedForKeda(lease) && (!trusted || namespace === "kube-system")) return undefined;

  const pods = holder ? await withSuccessors(inquiry, lease, holder) : await kedaPods(inquiry, lease, {});
  const found = { lease: keyOf(lease), pod: pods[0] };
  if (trusted && pods.length > 0) return { ...found, namespaces: union(pods.map(watchedBy)) };

  const candidates =
    pods.length > 0
      ? pods.map((pod) => [pod.spec?.serviceAccountName ?? "default", watchedBy(pod)] as const)
      : (await serviceAccountsIn(inquiry, namespace)).map((account) => [account, "all"] as const);
  const scopes: ("all" | string[])[] = [];
  for (const [account, watched] of candidates)
    scopes.push(await writable(inquiry, namespace, account, watched));
  const namespaces = union(scopes);
  return { ...found, namespaces: trusted && namespaces !== "all" ? "unknown" : namespaces };
}

/** Where nothing shows what an operator watches, `--leave-to-keda` is taken at its word. Without it, all are assumed. */
export function namespacesOf(
  { namespaces }: KedaOperator,
  leftToKeda: readonly string[] = [],
): "all" | readonly string[] {
  if (namespaces !== "unknown") return namespaces;
  return leftToKeda.length > 0 ? leftToKeda : "all";
}

export function watches(operator: KedaOperator, namespace: string, leftToKeda?: readonly string[]): boolean {
  const namespaces = namespacesOf(operator, leftToKeda);
  return namespaces === "all" || namespaces.includes(namespace);
}
