// `explain`: follows one object's chain with the user's own credentials, and writes nothing.
import type { Hpa } from "../../resources/hpa.js";
import { EXTERNAL_METRIC, HPA, SCALED_JOB } from "../../resources/kinds.js";
import type { KubeObject } from "../../resources/object.js";
import { type Autoscaler, findAutoscalers, shortNameOf } from "../autoscalers.js";
import type { Named } from "../object-name.js";
import { Scope } from "../scope.js";
import { lookAtServer } from "../server.js";
import { UserCluster } from "../user-cluster.js";
import { describeBreakdown } from "./breakdown.js";
import { BrokenLink, Chain, type ExplainOptions, type Link } from "./chain.js";
import { explainExternalMetric, explainHpa } from "./external-metric.js";
import { explainScaledJob } from "./scaled-job.js";
import { explainScaledObject } from "./scaled-object.js";
import { isLeftToKeda } from "./server.js";

export interface Explanation extends Named {
  links: Link[];
  /** The other autoscalers that the name could mean, as `hpa/web`. */
  namesakes: string[];
}

async function follow(chain: Chain, { kind, object }: Autoscaler): Promise<void> {
  if (kind === HPA.kind) return explainHpa(chain, object as Hpa);
  if (kind === EXTERNAL_METRIC.kind) return explainExternalMetric(chain, object as KubeObject);
  if (await isLeftToKeda(chain)) return;
  await (kind === SCALED_JOB.kind ? explainScaledJob : explainScaledObject)(chain, object as KubeObject);
}

export async function explainObject(text: string, flags: ExplainOptions): Promise<Explanation> {
  const cluster = new UserCluster(flags);
  const found = await findAutoscalers(new Scope(cluster, cluster.namespace), text);
  const [first, ...others] = found as [Autoscaler, ...Autoscaler[]];
  const { kind, namespace, name } = first;
  const chain = new Chain(cluster, namespace, await lookAtServer(cluster, flags), flags);
  await follow(chain, first).catch(async (error: unknown) => {
    if (!(error instanceof BrokenLink)) throw error;
    chain.links.push(await describeBreakdown(chain, error));
  });
  return { kind, namespace, name, links: chain.links, namesakes: others.map(shortNameOf) };
}
