import { LRUCache } from "lru-cache";
import {
  apiRoot,
  CONFIG_MAP,
  DEPLOYMENT,
  groupOf,
  type Kind,
  SECRET,
  SERVICE_ACCOUNT,
  STATEFUL_SET,
} from "../resources/kinds.js";
import { withCurrentVersion } from "../resources/scale-target.js";
import type { KubeClient } from "./client.js";
import { ApiError } from "./errors.js";

const WELL_KNOWN = [DEPLOYMENT, STATEFUL_SET, SECRET, CONFIG_MAP, SERVICE_ACCOUNT];
const API_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/;
/** An upgrade of an operator can stop serving the version that was found. */
const REMEMBER_MS = 60_000;

/** The kinds that one version of a group serves. */
export async function kindsIn(client: KubeClient, apiVersion: string): Promise<Kind[]> {
  const list = await client.find<{ resources: (Kind & { name: string })[] }>(apiRoot(apiVersion));
  return (list?.resources ?? [])
    .filter(({ name }) => !name.includes("/"))
    .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
}

/** The preferred one is first. */
export async function versionsOf(client: KubeClient, group: string): Promise<string[]> {
  if (!group) return ["v1"];
  const served = await client.find<{ versions: { groupVersion: string }[] }>(`/apis/${group}`);
  return served?.versions.map(({ groupVersion }) => groupVersion) ?? [];
}

/** Finds the resource behind an `apiVersion` and `kind` that a user wrote. */
export class Discovery {
  readonly #known = new LRUCache<string, Kind>({ max: 500, ttl: REMEMBER_MS });

  constructor(private readonly client: KubeClient) {}

  /** If that version is not served, another of its group will do, as it does for the HPA controller. */
  async kindOf(written: Pick<Kind, "apiVersion" | "kind">): Promise<Kind> {
    const { apiVersion, kind } = withCurrentVersion(written);
    const key = `${apiVersion}/${kind}`;
    const known =
      WELL_KNOWN.find((it) => it.apiVersion === apiVersion && it.kind === kind) ?? this.#known.get(key);
    if (known) return known;

    const found = API_VERSION.test(apiVersion)
      ? ((await this.#inVersion(apiVersion, kind)) ?? (await this.#inGroup(groupOf(apiVersion), kind)))
      : undefined;
    if (!found)
      throw new ApiError(404, "NotFound", `the cluster serves no namespaced kind ${kind} in ${apiVersion}`);
    this.#known.set(key, found);
    return found;
  }

  async #inVersion(apiVersion: string, kind: string): Promise<Kind | undefined> {
    const kinds = await kindsIn(this.client, apiVersion);
    return kinds.find((it) => it.namespaced && it.kind.toLowerCase() === kind.toLowerCase());
  }

  async #inGroup(group: string, kind: string): Promise<Kind | undefined> {
    for (const apiVersion of group ? await versionsOf(this.client, group) : []) {
      const found = await this.#inVersion(apiVersion, kind);
      if (found) return found;
    }
    return undefined;
  }
}
