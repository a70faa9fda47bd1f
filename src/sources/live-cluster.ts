import { misconfigured } from "../../scalers/contract/index.js";
import { parseQuantity } from "../../scalers/kit/quantity.js";
import type { KubeClient } from "../kube/client.js";
import { hasStatus } from "../kube/errors.js";
import type { Workloads } from "../kube/workloads.js";
import type { Hpa } from "../resources/hpa.js";
import { HPA, pathOf, SECRET, SERVICE_ACCOUNT } from "../resources/kinds.js";
import type { LiveCluster } from "./source.js";

// An HPA worker may be waiting.
const QUICKLY = { timeoutMs: 2_000 };
const TOKEN_REQUEST = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest" };
const TOKEN_SECONDS = 3_600;

interface TokenRequest {
  spec: { expirationSeconds: number };
  status: { token: string };
}

export function liveCluster(
  client: KubeClient,
  workloads: Workloads,
  restrictSecretAccess: boolean,
): LiveCluster {
  return {
    async *list(namespace, { labelSelector, fieldSelector, ...kind }, signal) {
      // The flag holds even where the role has not been narrowed to match.
      if (restrictSecretAccess && kind.plural === SECRET.plural)
        throw misconfigured("a trigger cannot read a Secret under --restrict-secret-access; use a ConfigMap");
      const query = { labelSelector, fieldSelector };
      for await (const page of client.pages(pathOf(kind, namespace), { query, signal })) yield* page.items;
    },
    replicas: async (namespace, target) => (await workloads.scaleOf(namespace, target, QUICKLY)).replicas,
    readyPods: async (namespace, target) =>
      workloads.readyPods(namespace, await workloads.scaleOf(namespace, target, QUICKLY), QUICKLY),
    podSelector: (namespace, target) =>
      workloads.scaleOf(namespace, target, QUICKLY).then(
        ({ scale }) => scale.status?.selector,
        (error: Error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)),
      ),
    async serviceAccountToken(namespace, name) {
      const body = { ...TOKEN_REQUEST, spec: { expirationSeconds: TOKEN_SECONDS } };
      const { spec, status } = await client
        .request<TokenRequest>("POST", pathOf(SERVICE_ACCOUNT, namespace, name, "token"), { body })
        .catch((error: Error) => {
          if (hasStatus(error, 404))
            throw misconfigured(`ServiceAccount ${namespace}/${name} does not exist`);
          throw hasStatus(error, 400, 403) ? misconfigured(error.message) : error;
        });
      // The cluster may have shortened its life. Renewing early leaves most of it for an outage.
      const expiresInMs = spec.expirationSeconds * 1000;
      return { value: status.token, expiresInMs, renewInMs: expiresInMs / 3 };
    },
    async hpaTarget(namespace, hpaName, metricName) {
      const hpa = await client.find<Hpa>(pathOf(HPA, namespace, hpaName), QUICKLY);
      const target = hpa?.spec.metrics?.find(
        ({ external }) => external?.metric.name.toLowerCase() === metricName.toLowerCase(),
      )?.external?.target;
      return parseQuantity(target?.averageValue ?? target?.value ?? "");
    },
  };
}
