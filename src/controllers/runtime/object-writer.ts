// All that a reconciler can do to the cluster, on behalf of one object during one run.
import { type KubeClient, type ListOptions, METADATA_ONLY, type RequestOptions } from "../../kube/client.js";
import type { Event, Status } from "../../plans/step.js";
import { type Kind, pathOf } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { Postponed, type Write } from "./gateway.js";

export { isRefusal, isReportable } from "./write-failures.js";

export interface ObjectWriter<S extends Status = Status> {
  readonly kind: Kind;
  readonly namespace: string;
  readonly name: string;
  /** The version that the run began with, followed by the run's own writes to it. */
  readonly object: Manifest<S>;
  /** The object's status, with any fields that KEDA's CRDs pruned from the last write. */
  readonly status: S | undefined;

  read<T>(call: (client: KubeClient, options: RequestOptions) => Promise<T>): Promise<T>;
  /**
   * Writes to a workload, an HPA, a pod or a Job. `what` completes "would …" and "cannot …". A write that fails or
   * waits reaches the log, an Event and status, and one that keeps failing is sent less and less often.
   * Resolves to `undefined` under `--dry-run`, and if the object to patch or delete has gone.
   */
  write<T>(what: string, write: Write): Promise<T | undefined>;
  setStatus(status: S): Promise<void>;
  /** The finalizer has KEDA's name, so that either operator can finish what the other began. */
  setFinalizer(wanted: boolean): Promise<void>;
  event(type: Event["type"], reason: string, message: string): void;
}

/** Deletes exactly the object that was seen, and not a successor of the same name. */
export const deletion = (kind: Kind, { metadata }: Manifest, propagationPolicy = "Background"): Write => ({
  method: "DELETE",
  path: pathOf(kind, metadata.namespace, metadata.name),
  body: { propagationPolicy, preconditions: { uid: metadata.uid } },
});

/** As the API server has it now, in the writer's namespace. */
export const findLive = <T>(
  writer: ObjectWriter,
  kind: Kind,
  name: string,
  accept?: string,
): Promise<T | undefined> =>
  writer.read((client, options) =>
    client.find<T>(pathOf(kind, writer.namespace, name), { ...options, accept }),
  );

/** Rejects if the API server has another version of the writer's object. */
export async function confirmVersion(writer: ObjectWriter): Promise<void> {
  const live = await findLive<Manifest>(writer, writer.kind, writer.name, METADATA_ONLY);
  if (live?.metadata.resourceVersion !== writer.object.metadata.resourceVersion)
    throw new Postponed("the watch is behind");
}

export const listLive = <T>(writer: ObjectWriter, kind: Kind, list: ListOptions<T> = {}): Promise<T[]> =>
  writer.read((client, options) => client.list(pathOf(kind, writer.namespace), { ...options, ...list }));
