// Remembers the replica counts of the workloads that ScaledObjects scale, so that a poll with nothing to write costs
// the API server nothing. Only `/scale` knows where a kind keeps its count, so a count is read there, and a
// metadata-only watch says when it is out of date. Nothing is kept of any other workload.
import type { Cluster } from "../../kube/cluster.js";
import type { ListWatch } from "../../kube/list-watch.js";
import type { ScaleTarget } from "../../kube/workloads.js";
import { type Kind, pathOf } from "../../resources/kinds.js";
import { type KubeObject, specVersionOf } from "../../resources/object.js";
import { targetKey } from "../../resources/scale-target.js";

export type Count = Pick<ScaleTarget, "kind" | "replicas">;

interface Known {
  count?: Count & { watch: ListWatch<unknown> };
  /** The ScaledObjects that have read it since it last changed. Each must see a change itself, such as a new template. */
  readers?: string[];
  /** From the watch's last event. A change of status alone leaves it as it is. */
  specVersion?: string;
}

export class ReplicaCounts {
  /** By `targetKey`. An entry that is out of date is replaced, so a read under way stores its count in the old one. */
  readonly #known = new Map<string, Known>();
  readonly #watches = new Map<string, ListWatch<unknown>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly watchesPerNamespace: boolean,
  ) {}

  /** The watch may lag, so no write may rest on the answer. */
  recall(key: string, reader: string): Count | undefined {
    const { count, readers } = this.#known.get(key) ?? {};
    return count?.watch.current && readers?.includes(reader) ? count : undefined;
  }

  /** Remembers what `readLive` finds, unless the workload changes meanwhile. */
  async read(key: string, readLive: () => Promise<ScaleTarget>, reader: string): Promise<ScaleTarget> {
    const { specVersion, readers = [] } = this.#known.get(key) ?? {};
    const known: Known = { specVersion, readers };
    this.#known.set(key, known);
    const target = await readLive();
    const { kind, replicas, scale } = target;
    known.count = { kind, replicas, watch: this.#watch(kind, scale.metadata.namespace) };
    known.readers = [...new Set(readers).add(reader)];
    return target;
  }

  /** The next poll reads live. */
  forget(key: string, specVersion = this.#known.get(key)?.specVersion): void {
    if (this.#known.has(key)) this.#known.set(key, { specVersion });
  }

  release(key: string): void {
    this.#known.delete(key);
  }

  #watch(kind: Kind, workloadNamespace: string | undefined): ListWatch<unknown> {
    const namespace = this.watchesPerNamespace ? workloadNamespace : undefined;
    const path = pathOf(kind, namespace);
    const known = this.#watches.get(path);
    if (known) return known;
    const watch: ListWatch<KubeObject> = this.cluster.watch<KubeObject>(
      { kind, namespace, changesOnly: true, without: "each poll reads the workload's /scale" },
      {
        project: (object) => object,
        onList: () => this.#onList(watch),
        onEvent: (object, deleted) => this.#onEvent(kind, object, deleted),
      },
    );
    this.#watches.set(path, watch);
    return watch;
  }

  /** The watch starts afresh, and will not show what changed before now. A read under way may be of any kind. */
  #onList(watch: ListWatch<unknown>): void {
    for (const [key, { count }] of this.#known) if (!count || count.watch === watch) this.#known.set(key, {});
  }

  #onEvent({ apiVersion, kind }: Kind, object: KubeObject, deleted: boolean): void {
    const { namespace, name } = object.metadata;
    const key = targetKey(namespace, { apiVersion, kind, name });
    const specVersion = deleted ? "deleted" : specVersionOf(object);
    if (this.#known.get(key)?.specVersion !== specVersion) this.forget(key, specVersion);
  }
}
