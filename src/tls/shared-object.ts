import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../scalers/contract/index.js";
import type { Cluster } from "../kube/cluster.js";
import { hasStatus } from "../kube/errors.js";
import type { ListWatch, WatchTarget } from "../kube/list-watch.js";
import { pathOf } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import { backoffMs } from "../base/clock.js";
import type { Telemetry } from "../telemetry/telemetry.js";

/** Plimsoll's Service, and the cluster that it is in. */
export interface Installation {
  cluster: Cluster;
  telemetry: Telemetry;
  namespace: string;
  serviceName: string;
}

/** Whether an APIService or a webhook points at it. Another installation's are left alone. */
export const isOwnService = (
  own: Installation,
  service?: { namespace: string; name: string } | null,
): boolean => service?.namespace === own.namespace && service.name === own.serviceName;

const LONGEST_PAUSE_MS = 10_000;
const CALM_AFTER_MS = 30_000;

/** One object that every replica watches and any may write. Of two writes from the same view, one wins. */
export class SharedObject<T extends KubeObject, Content> {
  readonly watch: ListWatch<T>;
  latest: T | undefined;
  /** Why the last write failed. */
  failure: string | undefined;
  #content: Content | undefined;
  #changedAt = 0;
  #recentWrites = 0;
  #nextWriteAt = -Infinity;

  constructor(
    private readonly installation: Installation,
    readonly target: WatchTarget & { name: string },
    contentOf: (object: T) => Content | undefined,
    onChange: () => void,
  ) {
    const see = (object: T | undefined): void => {
      const content = object && contentOf(object);
      if (!isDeepStrictEqual(content, this.#content))
        this.#changedAt = installation.telemetry.clock.monotonic();
      this.#content = content;
      this.latest = object;
      this.failure = undefined;
      onChange();
    };
    this.watch = installation.cluster.watch<T>(
      { ...target, fieldSelector: `metadata.name=${target.name}` },
      {
        project: (object) => object as T,
        onList: ([object]) => see(object),
        onEvent: (object, deleted) => see(deleted ? undefined : object),
      },
    );
  }

  /** The part of it that Plimsoll keeps, if it has one. */
  get seen(): { content: Content; unchangedForMs: number } | undefined {
    const unchangedForMs = this.installation.telemetry.clock.monotonic() - this.#changedAt;
    return this.#content === undefined ? undefined : { content: this.#content, unchangedForMs };
  }

  /**
   * Patches the object as it is seen now, or creates it with `whenNew` added. Does nothing while the view is in
   * doubt, or too soon after other writes, so that a quarrel with another controller stays slow. Logs `done` if it wrote.
   */
  async write(change: () => object | Promise<object>, done: string, whenNew = {}): Promise<void> {
    const now = this.installation.telemetry.clock.monotonic();
    if (!this.watch.synced || this.watch.problem || now < this.#nextWriteAt) return;
    this.#recentWrites = now - this.#nextWriteAt > CALM_AFTER_MS ? 1 : this.#recentWrites + 1;
    this.#nextWriteAt = now + backoffMs(this.#recentWrites, 250, LONGEST_PAUSE_MS);

    const { kind, namespace, name } = this.target;
    const { client, stopped: signal } = this.installation.cluster;
    const resourceVersion = this.latest?.metadata.resourceVersion;
    try {
      const body = {
        ...(await change()),
        ...(resourceVersion ? { metadata: { resourceVersion } } : whenNew),
      };
      if (resourceVersion) await client.request("PATCH", pathOf(kind, namespace, name), { body, signal });
      else await client.request("POST", pathOf(kind, namespace), { body, signal });
      this.failure = undefined;
      this.installation.telemetry.log.info({ kind: kind.kind, name }, done);
    } catch (error) {
      // After a conflict the watch brings the winner's version.
      this.failure = hasStatus(error, 409)
        ? undefined
        : `cannot write ${kind.kind} ${name}: ${messageOf(error)}`;
    }
  }
}
