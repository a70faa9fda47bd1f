// A cluster as the person at the terminal may see it. Everything here only reads.
import { messageOf } from "../../scalers/contract/index.js";
import { PLACEHOLDER } from "../api/discovery.js";
import { resourceOf } from "../sources/manifest-shape.js";
import { describeReference, type Reference, referenceKey } from "../sources/source.js";
import { KubeClient, loadKubeConfig, type RequestOptions } from "../kube/client.js";
import { hasStatus } from "../kube/errors.js";
import type { Lease } from "../kube/lease.js";
import { Workloads } from "../kube/workloads.js";
import type { ApiService } from "../tls/stored.js";
import { API_SERVICE, type Kind, pathOf } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import { EXTERNAL_API } from "../resources/metrics-apis.js";
import { Unseen } from "../rules/unseen.js";

/** Here `undefined` stands for what the user may not read, which says nothing about whether it is there. */
export const unlessForbidden = <T>(work: Promise<T>): Promise<T | undefined> =>
  work.catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error as Error)));

/** Who answers for one of the metrics APIs. */
export interface Provider {
  /** Absent if there is none, or the user may not read it. */
  apiService?: ApiService;
  /** From the Service's name where nothing answers. */
  isPlimsoll: boolean;
  /** Why nothing answers. */
  failure?: string;
  registered: boolean;
  service?: ApiService["spec"]["service"];
}

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export class UserCluster {
  readonly client: KubeClient;
  readonly workloads: Workloads;
  /** That of `-n`, or else of the kubeconfig's context. */
  readonly namespace: string;
  readonly #answers = new Map<string, Promise<unknown>>();

  constructor({ kubeconfig, context, namespace }: ClusterOptions) {
    const config = loadKubeConfig(kubeconfig);
    if (context !== undefined) {
      if (!config.getContextObject(context)) throw new Error(`the kubeconfig has no context "${context}"`);
      config.setCurrentContext(context);
    }
    this.client = new KubeClient(config);
    this.workloads = new Workloads(this.client);
    this.namespace = namespace || config.getContextObject(config.getCurrentContext())?.namespace || "default";
  }

  /** On the API server's clock. */
  now(): number {
    return this.client.now();
  }

  /** `undefined` if the user may not list the kind, and empty if the cluster lacks it. Each list is made once. */
  list<T>(kind: Kind, namespace?: string, query?: RequestOptions["query"]): Promise<T[] | undefined> {
    const path = pathOf(kind, namespace);
    return this.once(`${path} ${JSON.stringify(query ?? {})}`, () =>
      unlessForbidden(this.client.list<T>(path, { query })).catch((error: unknown) =>
        hasStatus(error, 404) ? [] : Promise.reject(error as Error),
      ),
    );
  }

  /** As `list` for the one object of this name, which takes only the right to get it. */
  get<T>(kind: Kind, namespace: string | undefined, name: string): Promise<T[] | undefined> {
    return unlessForbidden(this.client.find<T>(pathOf(kind, namespace, name)).then((it) => (it ? [it] : [])));
  }

  readonly fetch = <T extends KubeObject>(reference: Reference): Promise<T | undefined> =>
    this.once(referenceKey(reference), () => this.#fetch(reference) as Promise<T | undefined>);

  /** Lets later calls see what has changed since. */
  forgetAnswers(): void {
    this.#answers.clear();
  }

  /** Asks the cluster only the first time that it is given the key. */
  once<T>(key: string, ask: () => Promise<T>): Promise<T> {
    if (!this.#answers.has(key)) this.#answers.set(key, ask());
    return this.#answers.get(key) as Promise<T>;
  }

  async #fetch(reference: Reference): Promise<KubeObject | undefined> {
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
  async provider(api = EXTERNAL_API): Promise<Provider> {
    const found = await this.get<ApiService>(API_SERVICE, undefined, api.apiService);
    const apiService = found?.[0];
    const service = apiService?.spec.service;
    try {
      const { resources = [] } = await this.client.request<{ resources?: { name: string }[] }>(
        "GET",
        api.root,
      );
      const isPlimsoll = resources.some(({ name }) => name === PLACEHOLDER);
      return { apiService, service, registered: true, isPlimsoll };
    } catch (error) {
      const available = apiService?.status?.conditions?.find(({ type }) => type === "Available");
      return {
        apiService,
        service,
        registered: found ? found.length > 0 : !hasStatus(error, 404),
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
