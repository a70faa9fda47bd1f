// The connection to one cluster: its watches, and a heartbeat that notices when the API server goes silent.
import { setMaxListeners } from "node:events";
import { Counter } from "prom-client";
import { messageOf } from "../../scalers/contract/index.js";
import { resourceName } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import { sleep } from "../base/clock.js";
import { pointsBy, registerFlag, registerScraped } from "../telemetry/scraped.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { KubeClient } from "./client.js";
import { hasStatus } from "./errors.js";
import { Informer } from "./informer.js";
import { ListWatch, type WatchHandlers, type WatchTarget } from "./list-watch.js";

export interface InformerOptions<T> extends Omit<WatchTarget, "namespace" | "changesOnly"> {
  /** The default is the whole cluster. */
  namespaces?: readonly string[];
  /** Keeps only the fields that are used. The default drops `managedFields`. */
  project?: (object: T) => T;
}

const HEARTBEAT_MS = 3_000;
const HEARTBEAT_TIMEOUT_MS = 5_000;

export function withoutManagedFields<T extends KubeObject>(object: T): T {
  object.metadata.managedFields = undefined;
  return object;
}

const isAbsentAsExpected = ({ target, problem }: ListWatch<unknown>): boolean =>
  target.optional === true && problem?.kind === "absent";

export class Cluster {
  readonly #stop = new AbortController();
  /** Fires on `close`. Background loops end with it. */
  readonly stopped = this.#stop.signal;
  readonly #watches: ListWatch<unknown>[] = [];
  readonly #failures: Counter<"resource">;
  #reachable: boolean | undefined;

  constructor(
    readonly client: KubeClient,
    private readonly telemetry: Telemetry,
  ) {
    setMaxListeners(0, this.stopped);
    const { registry } = telemetry;
    this.#failures = new Counter({
      name: "plimsoll_watch_failures_total",
      help: "Lists and watches that failed.",
      labelNames: ["resource"],
      registers: [registry],
    });
    registerScraped(registry, {
      name: "plimsoll_watch_up",
      help: "1 while every watch on the resource is open.",
      points: () => {
        const up = new Map<string, number>();
        for (const watch of this.#watches.filter(({ target }) => !target.without)) {
          const resource = resourceName(watch.target.kind);
          up.set(resource, watch.current || isAbsentAsExpected(watch) ? (up.get(resource) ?? 1) : 0);
        }
        return pointsBy("resource", up);
      },
    });
    registerFlag(
      registry,
      "plimsoll_api_server_reachable",
      "1 while the API server answers.",
      () => this.reachable,
    );
    void this.#heartbeat();
  }

  get reachable(): boolean {
    return this.#reachable === true;
  }

  inform<T extends KubeObject>({
    namespaces,
    project = withoutManagedFields,
    ...target
  }: InformerOptions<T>): Informer<T> {
    const informer = new Informer<T>();
    for (const namespace of target.kind.namespaced && namespaces ? namespaces : [undefined]) {
      const watch = this.watch<T>(
        { ...target, namespace },
        {
          project: (object) => project(object as T),
          onList: (items) => {
            informer.replace(items, namespace);
            informer.onListed();
          },
          onEvent: (item, deleted) => (deleted ? informer.remove(item) : informer.put(item)),
        },
      );
      informer.watches.push(watch);
    }
    return informer;
  }

  watch<T>(target: WatchTarget, handlers: WatchHandlers<T>): ListWatch<T> {
    const { clock, log } = this.telemetry;
    const resource = resourceName(target.kind);
    let told: string | undefined;
    const watch: ListWatch<T> = new ListWatch(this.client, clock, target, handlers, (problem) => {
      if (!problem) return log.debug({ resource, namespace: target.namespace }, "watching");
      if (isAbsentAsExpected(watch)) return;
      if (target.without) {
        if (this.reachable && told !== problem.kind)
          log.info({ resource }, `${problem.message}, so ${target.without}`);
        told = problem.kind;
        return;
      }
      this.#failures.labels(resource).inc();
      // The heartbeat reports an outage once, for all watches.
      if (this.reachable || problem.kind !== "failing") log.warn({ resource }, problem.message);
    });
    this.#watches.push(watch);
    void watch.run(this.stopped);
    return watch;
  }

  close(): void {
    this.#stop.abort();
    this.client.close();
  }

  async #heartbeat(): Promise<void> {
    const { clock, log } = this.telemetry;
    const { server } = this.client;
    while (!this.stopped.aborted) {
      const failure = await this.client
        .request("GET", "/version", { signal: this.stopped, timeoutMs: HEARTBEAT_TIMEOUT_MS })
        .then(
          () => undefined,
          (error: unknown) => (hasStatus(error, 0, 502, 503, 504) ? messageOf(error) : undefined),
        );
      if (this.stopped.aborted) return;
      if (failure !== undefined) {
        log.warn({ server, cause: failure }, "the API server is unreachable; holding everything as it is");
        this.client.dropIdleConnections();
        for (const watch of this.#watches) watch.interrupt(failure);
      } else if (this.#reachable === false) {
        log.info({ server }, "the API server is back");
        for (const watch of this.#watches) watch.retryNow();
      }
      this.#reachable = failure === undefined;
      await sleep(clock, HEARTBEAT_MS, this.stopped);
    }
  }
}
