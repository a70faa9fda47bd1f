// One list-then-watch loop. It never gives up, and never hands over part of a list.
import { messageOf } from "../../scalers/contract/index.js";
import { type Kind, pathOf, resourceName } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import { backoffMs, type Clock, sleep } from "../base/clock.js";
import { ApiError, errorOf, type Failure, hasStatus } from "./errors.js";
import { type KubeClient, METADATA_LIST, METADATA_ONLY } from "./client.js";

export interface WatchTarget {
  kind: Kind;
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Receives only metadata, and lists nothing: the watcher wants to know what changes, not what exists. */
  changesOnly?: boolean;
  /** Receives only the objects' metadata. */
  metadataOnly?: boolean;
  /** Most clusters do not have the kind, so its absence is not reported. */
  optional?: boolean;
  /** What happens without the watch, if that only costs more. Its failure is then no fault, and retries are rare. */
  without?: string;
}

export interface WatchHandlers<T> {
  /** Runs as each object arrives, so that a long list never sits in memory whole. */
  project(object: KubeObject): T;
  onList(items: T[]): void;
  onEvent(item: T, deleted: boolean): void;
}

export interface WatchProblem {
  /** `absent` (no such CRD) and `forbidden` are the API server's verdicts; `failing` is the lack of one. */
  kind: "absent" | "forbidden" | "failing";
  message: string;
}

type WatchEvent =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: KubeObject }
  | { type: "ERROR"; object: Failure };

// Short, because its end is the only sign that this one connection has gone silent.
const WATCH_SECONDS = 40;
const OPEN_TIMEOUT_MS = 10_000;
const LIST_SILENCE_MS = 30_000;
const LONGEST_RETRY_MS = 5_000;
const LONGEST_RARE_RETRY_MS = 60_000;
const HEALTHY_AFTER_MS = 1_000;

function problemOf({ kind, namespace }: WatchTarget, error: unknown): WatchProblem {
  const resource = resourceName(kind);
  const scope = namespace ? ` in namespace ${namespace}` : "";
  if (hasStatus(error, 404))
    return { kind: "absent", message: `the cluster does not serve ${resource}; install its CRD` };
  if (hasStatus(error, 403))
    return { kind: "forbidden", message: `RBAC does not let Plimsoll list and watch ${resource}${scope}` };
  return { kind: "failing", message: `cannot watch ${resource}${scope}: ${messageOf(error)}` };
}

export class ListWatch<T> {
  /** A whole list has arrived at some time. */
  synced = false;
  /** The watch is open, so the view is as fresh as it can be. */
  current = false;
  problem: WatchProblem | undefined;
  #resourceVersion: string | undefined;
  #attempt = new AbortController();
  /** Ends an attempt and the wait after it, without counting as a problem. */
  #round = new AbortController();

  constructor(
    private readonly client: KubeClient,
    private readonly clock: Clock,
    readonly target: WatchTarget,
    private readonly handlers: WatchHandlers<T>,
    private readonly onState: (problem?: WatchProblem) => void,
  ) {}

  /** Drops the connection, which may be dead without knowing it. */
  interrupt(reason: string): void {
    this.#attempt.abort(new ApiError(0, "Unreachable", reason));
  }

  /** After an outage: a list that was sent into it would hang until its timeout. */
  retryNow(): void {
    if (!this.current) this.#endRound();
  }

  async run(stopped: AbortSignal): Promise<void> {
    stopped.addEventListener("abort", this.#endRound);
    const longestRetryMs = this.target.without ? LONGEST_RARE_RETRY_MS : LONGEST_RETRY_MS;
    let failures = 0;
    while (!stopped.aborted) {
      this.#attempt = new AbortController();
      const round = (this.#round = new AbortController()).signal;
      let watchedFrom = Infinity;
      let retryAfterMs = 0;
      try {
        this.#resourceVersion ??= await this.#list();
        watchedFrom = this.clock.monotonic();
        await this.#watch();
      } catch (error) {
        if (!round.aborted) this.#fail(this.#attempt.signal.reason ?? error);
        // Jitter only adds, so that no watch comes back early and not all come back at once.
        if (error instanceof ApiError) retryAfterMs = error.retryAfterMs * (1 + Math.random() / 4);
      }
      // A watch that ends at once, even cleanly, must not become a hot loop.
      failures = this.clock.monotonic() - watchedFrom > HEALTHY_AFTER_MS ? 0 : failures + 1;
      const waitMs = Math.max(retryAfterMs, failures > 0 ? backoffMs(failures, 250, longestRetryMs) : 0);
      if (waitMs > 0) await sleep(this.clock, waitMs, round);
    }
    stopped.removeEventListener("abort", this.#endRound);
  }

  readonly #endRound = (): void => {
    this.#round.abort();
    this.#attempt.abort();
  };

  /** Resolves to the version to watch from. */
  async #list(): Promise<string> {
    const { kind, namespace, labelSelector, fieldSelector, changesOnly, metadataOnly } = this.target;
    const path = pathOf(kind, namespace);
    const query = { labelSelector, fieldSelector, limit: changesOnly ? "1" : undefined };
    const accept = metadataOnly || changesOnly ? METADATA_LIST : undefined;
    const options = { query, accept, signal: this.#attempt.signal, timeoutMs: LIST_SILENCE_MS };
    const items: T[] = [];
    let resourceVersion = "";
    for await (const page of changesOnly
      ? this.client.page<never>(path, options)
      : this.client.pages(path, options)) {
      if (!changesOnly) items.push(...page.items.map((object) => this.handlers.project(object)));
      resourceVersion = page.metadata.resourceVersion;
    }
    this.synced = true;
    this.handlers.onList(items);
    return resourceVersion;
  }

  async #watch(): Promise<void> {
    const { kind, namespace, labelSelector, fieldSelector, changesOnly, metadataOnly } = this.target;
    const seconds = Math.round(WATCH_SECONDS * (1 - Math.random() / 4));
    const query = {
      labelSelector,
      fieldSelector,
      watch: "true",
      allowWatchBookmarks: "true",
      resourceVersion: this.#resourceVersion,
      timeoutSeconds: String(seconds),
    };
    const options = {
      query,
      accept: metadataOnly || changesOnly ? METADATA_ONLY : undefined,
      signal: this.#attempt.signal,
      timeoutMs: (seconds + 5) * 1000,
    };
    const opened = this.clock.after(OPEN_TIMEOUT_MS, () =>
      this.interrupt("the API server did not open the watch"),
    );
    const onOpen = (): void => {
      opened();
      this.#setProblem(undefined);
    };
    const onLine = (event: unknown): void => this.#apply(event as WatchEvent);
    await this.client.stream(pathOf(kind, namespace), options, { onOpen, onLine }).finally(opened);
  }

  #apply({ type, object }: WatchEvent): void {
    if (type === "ERROR") throw errorOf(object, (object.details?.retryAfterSeconds ?? 0) * 1000);
    if (type !== "BOOKMARK") this.handlers.onEvent(this.handlers.project(object), type === "DELETED");
    this.#resourceVersion = object.metadata.resourceVersion;
  }

  #fail(error: unknown): void {
    // Any verdict but "slow down" puts the version in doubt: it may be compacted, or ahead of a restored etcd.
    if (!hasStatus(error, 0, 429)) this.#resourceVersion = undefined;
    this.#setProblem(problemOf(this.target, error));
  }

  #setProblem(problem: WatchProblem | undefined): void {
    if (this.current && !problem) return;
    this.current = !problem;
    this.problem = problem;
    this.onState(problem);
  }
}
