// KEDA's operators, found by the server's own rules with the user's credentials.
import pLimit from "p-limit";
import {
  identifyOperator,
  isNamedForKeda,
  isTrusted,
  type KedaOperator,
  mayWriteScaledObjects,
  WITHOUT_NODE_LEASES,
} from "../kube/keda-operator.js";
import type { Lease } from "../kube/lease.js";
import { LEASE } from "../resources/kinds.js";
import { KEDA_LEASE } from "../resources/names.js";
import { keyOf } from "../resources/object.js";
import { unlessForbidden, type UserCluster } from "./user-cluster.js";

/**
 * `undefined` if the user may not find out. `namespacesInUse` are those to review an operator in, if it has rights in
 * only some.
 */
export async function kedaOperators(
  cluster: UserCluster,
  trusted: readonly string[] | undefined,
  namespacesInUse: string[],
): Promise<KedaOperator[] | undefined> {
  const leases = await cluster.list<Lease>(LEASE, undefined, { fieldSelector: WITHOUT_NODE_LEASES });
  if (!leases) return undefined;
  const { client } = cluster;
  const inquiry = {
    client,
    trusted,
    mayWrite: mayWriteScaledObjects(client),
    namespacesInUse: () => namespacesInUse,
  };

  async function identify(lease: Lease): Promise<KedaOperator[] | undefined> {
    const found = await unlessForbidden(identifyOperator(inquiry, lease).then((it) => (it ? [it] : [])));
    if (found) return found;
    const { name, namespace } = lease.metadata;
    if (name === KEDA_LEASE && isTrusted(namespace, trusted))
      return [{ lease: keyOf(lease), namespaces: "unknown" }];
    return isNamedForKeda(lease) ? undefined : [];
  }

  const held = leases.filter((lease) => cluster.isHeld(lease));
  const found = await pLimit(8).map(held, identify);
  const operators = found.flatMap((each = []) => each.filter(({ namespaces }) => namespaces.length > 0));
  return operators.length === 0 && found.includes(undefined) ? undefined : operators;
}
