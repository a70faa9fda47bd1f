// The part of a cluster that a command looks at: one namespace, or all of them.
import { type Kind, resourceName } from "../resources/kinds.js";
import type { UserCluster } from "./user-cluster.js";

export class Scope {
  /** The resources that the user asked for here, and may not list. */
  readonly forbidden = new Set<string>();

  constructor(
    readonly cluster: UserCluster,
    /** Absent for all of them. */
    readonly namespace: string | undefined,
  ) {}

  /** Such as `in namespace shop`. */
  get place(): string {
    return this.namespace === undefined ? "in all namespaces" : `in namespace ${this.namespace}`;
  }

  /** Says what the answer lacks, if the user was refused a list. */
  get warning(): string | undefined {
    if (this.forbidden.size === 0) return undefined;
    return `you may not list ${[...this.forbidden].sort().join(", ")} ${this.place}`;
  }

  async list<T>(kind: Kind, query?: Record<string, string | undefined>): Promise<T[] | undefined> {
    const found = await this.cluster.list<T>(kind, kind.namespaced ? this.namespace : undefined, query);
    if (!found) this.forbidden.add(resourceName(kind));
    return found;
  }
}
