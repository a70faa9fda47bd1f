import { LRUCache } from "lru-cache";
import {
  apiRoot,
  CONFIG_MAP,
  DEPLOYMENT,
  type Kind,
  SECRET,
  SERVICE_ACCOUNT,
  STATEFUL_SET,
} from "../resources/kinds.js";
import type { KubeClient } from "./client.js";
import { ApiError } from "./errors.js";

const WELL_KNOWN = [DEPLOYMENT, STATEFUL_SET, SECRET, CONFIG_MAP, SERVICE_ACCOUNT];
const API_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/;

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

/** Finds the resource behind an `apiVersion` and `kind` that a user wrote. */
export class Discovery {
  readonly #known = new LRUCache<string, Kind>({ max: 500 });

  constructor(private readonly client: KubeClient) {}

  async kindOf({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">): Promise<Kind> {
    const key = `${apiVersion}/${kind}`;
    const known =
      WELL_KNOWN.find((it) => it.apiVersion === apiVersion && it.kind === kind) ?? this.#known.get(key);
    if (known) return known;

    const list = API_VERSION.test(apiVersion)
      ? await this.client.find<ResourceList>(apiRoot(apiVersion))
      : undefined;
    const resource = list?.resources.find(
      (it) => it.kind.toLowerCase() === kind.toLowerCase() && !it.name.includes("/"),
    );
    if (!resource?.namespaced) {
      throw new ApiError(404, "NotFound", `the cluster serves no namespaced kind ${kind} in ${apiVersion}`);
    }
    const found = { apiVersion, kind: resource.kind, plural: resource.name, namespaced: true };
    this.#known.set(key, found);
    return found;
  }
}
