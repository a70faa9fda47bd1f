// The pods behind a Service, for aggregateFromKubeServiceEndpoints.
import { MetricError, misconfigured, type ReadContext, unsupportedParameter } from "../contract/index.js";
import type { Address } from "../kit/net/address.js";

const MAX_ENDPOINTS = 500;

interface EndpointSlice {
  addressType?: string;
  ports?: { port?: number }[] | null;
  endpoints?:
    | {
        addresses: string[];
        conditions?: { ready?: boolean; terminating?: boolean };
        targetRef?: { name?: string };
      }[]
    | null;
}

export function serviceOf(url: URL, ownNamespace: string): string {
  const [service = "", namespace = ownNamespace] = url.hostname.split(".");
  if (/^[a-z\d-]+$/.test(service) && namespace === ownNamespace) return service;
  throw unsupportedParameter(
    ["url", "aggregateFromKubeServiceEndpoints"],
    "aggregateFromKubeServiceEndpoints reads only a Service in the definition's own namespace, " +
      `so the host in url must start with <service>.${ownNamespace}`,
  );
}

function portIn({ ports }: EndpointSlice, url: URL, service: string): number {
  const wanted = Number(url.port || (url.protocol === "https:" ? 443 : 80));
  const offered = (ports ?? []).flatMap(({ port }) => port ?? []);
  const [only = wanted, ...others] = offered;
  if (offered.includes(wanted)) return wanted;
  if (others.length === 0) return only;
  throw misconfigured(
    `the pods of Service ${service} listen on ${offered.join(", ")}; put one of these in url`,
  );
}

export async function readyEndpoints(
  service: string,
  url: URL,
  context: ReadContext,
): Promise<{ ready: Address[]; hasUnready: boolean }> {
  const slices = context.list({
    apiVersion: "discovery.k8s.io/v1",
    plural: "endpointslices",
    labelSelector: `kubernetes.io/service-name=${service}`,
  });
  // A pod is in two slices when its Service is dual-stack, and briefly while slices are rebalanced.
  const pods = new Map<string, Address>();
  let hasUnready = false;
  for await (const slice of slices as AsyncIterable<EndpointSlice>) {
    for (const { addresses, conditions, targetRef } of slice.endpoints ?? []) {
      const [host] = addresses;
      hasUnready ||= conditions?.ready === false && !conditions.terminating;
      if (host === undefined || conditions?.ready === false) continue;
      const port = portIn(slice, url, service);
      const pod = targetRef?.name ?? `${host} ${port}`;
      if (!pods.has(pod) || slice.addressType === "IPv4") pods.set(pod, { host, port });
    }
    if (pods.size > MAX_ENDPOINTS) {
      throw new MetricError(
        "RESOURCE_EXHAUSTED",
        `Service ${service} has more than ${MAX_ENDPOINTS} endpoints`,
      );
    }
  }
  if (pods.size === 0) throw new MetricError("UNAVAILABLE", `Service ${service} has no ready endpoints`);
  return { ready: [...pods.values()], hasUnready };
}
