// Live reads of the workloads that ScaledObjects point at.
import type { Scale, ScaleTargetRef } from "../resources/hpa.js";
import { type Kind, pathOf, POD } from "../resources/kinds.js";
import type { Pod } from "../resources/workload.js";
import { FROM_CACHE, type KubeClient, type RequestOptions } from "./client.js";
import { Discovery } from "./discovery.js";
import { ApiError } from "./errors.js";

export interface ScaleTarget {
  kind: Kind;
  path: string;
  scale: Scale;
  replicas: number;
}

export class Workloads {
  readonly discovery: Discovery;

  constructor(private readonly client: KubeClient) {
    this.discovery = new Discovery(client);
  }

  async scaleOf(namespace: string, target: ScaleTargetRef, options?: RequestOptions): Promise<ScaleTarget> {
    const kind = await this.discovery.kindOf(target);
    const path = pathOf(kind, namespace, target.name, "scale");
    const scale = await this.client.find<Scale>(path, options);
    if (!scale) {
      const message = `${kind.kind} ${namespace}/${target.name} does not exist, or has no /scale subresource`;
      throw new ApiError(404, "NotFound", message);
    }
    return { kind, path, scale, replicas: scale.spec.replicas ?? 0 };
  }

  /** Counted as the HPA counts them for a `Value` target. */
  async readyPods(namespace: string, { scale }: ScaleTarget, options?: RequestOptions): Promise<number> {
    const labelSelector = scale.status?.selector;
    if (!labelSelector) return 0;
    const isReady = ({ status }: Pod): boolean | undefined =>
      status?.phase === "Running" &&
      status.conditions?.some((it) => it.type === "Ready" && it.status === "True");
    const list = { ...options, query: { labelSelector, ...FROM_CACHE }, project: isReady };
    return (await this.client.list(pathOf(POD, namespace), list)).filter(Boolean).length;
  }
}
