// A cluster as the person at the terminal may see it. Everything here only reads.
import { messageOf } from "../../scalers/contract/index.js";
import { PLACEHOLDER } from "../api/discovery.js";
import { resourceOf } from "../sources/manifest-shape.js";
import { describeReference, type Reference, referenceKey } from "../sources/source.js";
import { clusterTime, KubeClient, loadKubeConfig, type RequestOptions } from "../kube/client.js";
import { hasStatus } from "../kube/errors.js";
import type { Lease } from "../kube/lease.js";
import { Workloads } from "../kube/workloads.js";
import {
  API_SERVICE,
  API_SERVICE_NAME,
  apiRoot,
  type Kind,
  METRICS_GROUP_VERSION,
  pathOf,
} from "../resources/kinds.js";
import type { Condition, KubeObject } from "../resources/object.js";
import { Unseen } from "../rules/unseen.js";

/** In place of what the user may not read, which says nothing about whether it is there. */
export const FORBIDDEN = Symbol("forbidden");
export type Seen<T> = T | typeof FORBIDDEN;

export const unlessForbidden = <T>(work: Promise<T>): Promise<Seen<T>> =>
  work.catch((error: unknown) => (hasStatus(error, 403) ? FORBIDDEN : Promise.reject(error as Error)));

export interface ApiService extends KubeObject {
  spec: { service?: { namespace: string; name: string } };
  status?: { conditions?: Condition[] };
}

/** Who answers for the external metrics API. */
export interface Provider {
  apiService: Seen<ApiService | undefined>;
  /** From the Service's name where nothing answers. */
  isPlimsoll: boolean;
  /** Why nothing answers. */
  failure?: string;
  registered: boolean;
  service?: ApiService["spec"]["service"];
}

export class UserCluster {
  readonly client: KubeClient;
  readonly workloads: Workloads;
  /** That of the kubeconfig's context. */
  readonly namespace: string;
  readonly #fetched = new Map<string, Promise<KubeObject | undefined>>();

  constructor(kubeconfig: string | undefined, context: string | undefined) {
    const config = loadKubeConfig(kubeconfig);
    if (context !== undefined) {
      if (!config.getContextObject(context)) throw new Error(`the kubeconfig has no context "${context}"`);
      config.setCurrentContext(context);
    }
    this.client = new KubeClient(config);
    this.workloads = new Workloads(this.client);
    this.namespace = config.getContextObject(config.getCurrentContext())?.namespace || "default";
  }

  /** On the API server's clock. */
  now(): number {
    return clusterTime(this.client, Date);
  }

  find<T>(kind: Kind, namespace: string | undefined, name: string): Promise<Seen<T | undefined>> {
    return unlessForbidden(this.client.find<T>(pathOf(kind, namespace, name)));
  }

  /** Empty if the cluster does not have the kind. */
  list<T>(kind: Kind, namespace?: string, query?: RequestOptions["query"]): Promise<Seen<T[]>> {
    return unlessForbidden(
      this.client
        .list<T>(pathOf(kind, namespace), { query })
        .catch((error: unknown) => (hasStatus(error, 404) ? [] : Promise.reject(error as Error))),
    );
  }

  readonly fetch = <T extends KubeObject>(reference: Reference): Promise<T | undefined> => {
    const key = referenceKey(reference);
    const object = this.#fetched.get(key) ?? this.#get(reference);
    this.#fetched.set(key, object);
    return object as Promise<T | undefined>;
  };

  async #get(reference: Reference): Promise<KubeObject | undefined> {
    const { namespace, name } = reference;
    try {
      const kind =
        resourceOf({ ...reference, metadata: { name } }) ??
        (await this.workloads.discovery.kindOf(reference));
      return await this.client.find<KubeObject>(pathOf(kind, namespace, name));
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      const described = describeReference(reference);
      throw new Unseen(
        hasStatus(error, 403)
          ? `you may not read ${described}`
          : `cannot get ${described}: ${messageOf(error)}`,
      );
    }
  }

  /** Discovery is open to every user, so it gives the verdict, and the APIService only the details. */
  async provider(): Promise<Provider> {
    const apiService = await this.find<ApiService>(API_SERVICE, undefined, API_SERVICE_NAME);
    const known = apiService === FORBIDDEN ? undefined : apiService;
    const service = known?.spec.service;
    try {
      const { resources = [] } = await this.client.request<{ resources?: { name: string }[] }>(
        "GET",
        apiRoot(METRICS_GROUP_VERSION),
      );
      const isPlimsoll = resources.some(({ name }) => name === PLACEHOLDER);
      return { apiService, service, registered: true, isPlimsoll };
    } catch (error) {
      const available = known?.status?.conditions?.find(({ type }) => type === "Available");
      return {
        apiService,
        service,
        registered: known !== undefined || (apiService === FORBIDDEN && !hasStatus(error, 404)),
        isPlimsoll: service?.name.includes("plimsoll") ?? true,
        failure:
          available?.status === "False" ? `${available.reason}: ${available.message}` : messageOf(error),
      };
    }
  }

  isHeld({ spec = {} }: Lease): boolean {
    const { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } = spec;
    return Boolean(holderIdentity) && Date.parse(renewTime) + leaseDurationSeconds * 1000 > this.now();
  }
}
