// The links that every object shares: the APIService, and the controller that holds the Lease.
import { type KedaOperator, namespacesOf, watches } from "../../kube/keda-operator.js";
import { keyOf } from "../../resources/object.js";
import type { ScaledJob } from "../../resources/scaled-job.js";
import { kedaOperators } from "../keda.js";
import { kedaWroteLast, neglectOf } from "../neglect.js";
import { type Outage, throughService } from "../outage.js";
import { BrokenLink, type LinkName, type Chain } from "./chain.js";

const brokenBy = (link: LinkName, { cause, detail, remedy, since }: Outage): BrokenLink =>
  new BrokenLink(link, detail ? [cause, detail] : cause, remedy, { since });

export function checkApiService(chain: Chain): void {
  const { apiOutage, provider } = chain.server;
  if (apiOutage) throw brokenBy("APIService", apiOutage);
  chain.ok("APIService", `Plimsoll answers${throughService(provider)}`);
}

export const seeThatItIsWatched = ({ namespace }: Chain): string =>
  `see that --watch-namespace covers ${namespace} on a replica that leads, and read Plimsoll's log.`;

function checkAttended(chain: Chain, object: ScaledJob, pollMs: number): void {
  const neglect = neglectOf(object, pollMs, chain.cluster.now());
  if (neglect !== undefined)
    throw brokenBy("controller", {
      ...neglect,
      remedy: `Ask whoever runs Plimsoll to ${seeThatItIsWatched(chain)}`,
    });
}

/** Those that watch the chain's namespace. `undefined` if the user may not find out. */
async function operatorsOf({
  cluster,
  flags,
  namespace,
  server,
}: Chain): Promise<KedaOperator[] | undefined> {
  const operators = await kedaOperators(cluster, flags.kedaNamespace, [namespace]);
  return operators?.filter((each) => watches(each, namespace, server.leftToKeda));
}

/** Says whether the chain ends here: Plimsoll's view of a definition is of no use where KEDA runs it. */
export async function isLeftToKeda(chain: Chain): Promise<boolean> {
  if (!chain.server.leftToKeda.includes(chain.namespace)) return false;
  const left = `--leave-to-keda names the namespace ${chain.namespace}`;
  const operators = await operatorsOf(chain);
  const keda = operators?.[0];
  if (!operators) chain.unchecked("controller", `${left}, and you may not see whether KEDA runs it`);
  else if (keda)
    chain.ok("controller", `${left}: KEDA's operator runs this object, with the Lease ${keda.lease}`);
  else {
    throw new BrokenLink(
      "controller",
      `nothing runs it: ${left}, and no KEDA operator watches that`,
      "Add the namespace to KEDA's WATCH_NAMESPACE and see that its operator runs, or take it out of --leave-to-keda.",
    );
  }
  return true;
}

/**
 * Says whether KEDA runs the object. It leaves conditions that it does not know as Plimsoll last wrote them.
 * `pollMs` is given for an object that is sure to be polled.
 */
export async function checkController(
  chain: Chain,
  object: ScaledJob,
  pollMs = Infinity,
): Promise<{ byKeda: boolean }> {
  const { namespace, leases, leader, noLeader, leftToKeda } = chain.server;
  const operators = await operatorsOf(chain);
  const keda = operators?.[0];
  if (keda) {
    chain.ok(
      "controller",
      `standing by: KEDA's operator holds the Lease ${keda.lease}, and runs this object`,
      namespacesOf(keda, leftToKeda) === "all"
        ? "Plimsoll's controllers write nothing while that operator watches every namespace"
        : `Plimsoll's controllers write nothing here while its WATCH_NAMESPACE names ${chain.namespace}`,
    );
    return { byKeda: true };
  }
  if (!noLeader || !operators) checkAttended(chain, object, pollMs);
  if (leader)
    chain.ok(
      "controller",
      `${leader.spec?.holderIdentity?.replace(/_.*/, "")} leads, with the Lease ${keyOf(leader)}`,
    );
  else if (!noLeader) chain.unchecked("controller", `you may not read Leases in namespace ${namespace}`);
  else if (!operators && (leases?.length === 0 || kedaWroteLast(object)))
    chain.unchecked(
      "controller",
      "no replica of Plimsoll leads, and you may not read the Leases and pods that show whether KEDA does",
    );
  else throw brokenBy("controller", noLeader);
  return { byKeda: false };
}
