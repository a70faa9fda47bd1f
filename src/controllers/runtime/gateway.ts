// The controllers' only way to the API server: shared fairly between namespaces, and shut when this process may
// not write.
import { Counter, Gauge } from "prom-client";
import type { Clock } from "../../base/clock.js";
import { FairQueue } from "../../base/fair-queue.js";
import { clusterTime, type KubeClient, type Method, type RequestOptions } from "../../kube/client.js";
import { ApiError } from "../../kube/errors.js";
import type { Telemetry } from "../../telemetry/telemetry.js";

export interface Write extends Pick<RequestOptions, "body" | "contentType" | "query" | "accept"> {
  method: Exclude<Method, "GET">;
  path: string;
  /** On the monotonic clock. After it, the reading behind the write is too old, and the write is postponed. */
  sendBy?: number;
}

/** The right to write, for one object during one term of leadership. */
export interface WriteGate {
  /** Fires when the term ends. */
  signal: AbortSignal;
  /** Why a write may not leave right now, if it may not. */
  whyClosed(): string | undefined;
}

/** Hears what a call waits for, once it has waited long, and again if that changes. */
export type OnSlow = (waitsFor: string) => void;

/**
 * An admission webhook may take 30 s, and the API server gives a write 34 s in all. Waiting longer than that
 * gets its verdict, which names the webhook. The end of a term still cuts the connection at once, and the API
 * server then drops the write.
 */
export const WRITE_TIMEOUT_MS = 40_000;
export const SLOW_MS = 5_000;
/** A queue that is long but moving, as at a first start, is worth a word only after this long. */
const LONG_QUEUE_MS = 30_000;
const LIMITS = { slots: 16, perNamespace: 8, guaranteed: 2 };
/** With this many of a namespace's calls waiting, one that can be left for later is. */
const CROWDED = 32;
const READS = "reads";

const POSTPONED = "Postponed";
const TOO_LATE = "TooLate";

/** Not a fault: the run is simply tried again. */
export const postponed = (why: string): ApiError => new ApiError(0, POSTPONED, why);

/** The write missed its `sendBy`. */
export const isTooLate = (error: unknown): boolean => error instanceof ApiError && error.reason === TOO_LATE;

export const isPostponed = (error: unknown): boolean =>
  isTooLate(error) || (error instanceof ApiError && error.reason === POSTPONED);

/** Admission webhooks are registered per resource, such as `jobs` or `deployments/scale`. */
function destinationOf(path: string): { namespace: string; resource: string } {
  const [, namespace = "", plural = "", subresource = ""] =
    /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/[^/]+(\/.+)?)?$/.exec(path) ?? [];
  return { namespace, resource: plural + subresource };
}

const callsIn = (lane: string): string => (lane === READS ? READS : `writes to ${lane}`);

interface Lane {
  queue: FairQueue;
  inFlight: Set<{ namespace: string; sentAt: number }>;
}

export class Gateway {
  /**
   * One for reads, and one for the writes to each resource. While a namespace's Jobs wait for a webhook, its status
   * and Events can then still say so, and its Deployments still wake.
   */
  readonly #lanes = new Map<string, Lane>();
  readonly #writes: Counter<"method">;
  readonly #clock: Clock;

  constructor(
    private readonly client: KubeClient,
    readonly dryRun: boolean,
    { registry, clock }: Telemetry,
  ) {
    this.#clock = clock;
    this.#writes = new Counter({
      name: "plimsoll_controller_writes_total",
      help: "Writes that the controllers sent, status and Events included.",
      labelNames: ["method"],
      registers: [registry],
    });
    const waiting = new Gauge({
      name: "plimsoll_controller_calls_waiting",
      help: "The controllers' calls to the API server that wait for their turn.",
      labelNames: ["queue"],
      registers: [registry],
      collect: (): void => this.#lanes.forEach(({ queue }, name) => waiting.labels(name).set(queue.waiting)),
    });
  }

  /** Wall time by the API server's clock. */
  now(): number {
    return clusterTime(this.client, this.#clock);
  }

  isCrowded(namespace: string): boolean {
    let waiting = 0;
    for (const { queue } of this.#lanes.values()) waiting += queue.backlog(namespace).waiting;
    return waiting >= CROWDED;
  }

  read<T>(
    { signal }: WriteGate,
    namespace: string,
    call: (client: KubeClient, options: RequestOptions) => Promise<T>,
    onSlow?: OnSlow,
  ): Promise<T> {
    return this.#inTurn(READS, namespace, signal, () => call(this.client, { signal }), onSlow);
  }

  /** Resolves to `undefined` in a dry run. */
  async write<T>(gate: WriteGate, write: Write, onSlow?: OnSlow): Promise<T | undefined> {
    const { method, path, sendBy = Infinity, ...options } = write;
    const { signal } = gate;
    const check = (): void => {
      const why = gate.whyClosed();
      if (why !== undefined) throw postponed(why);
      if (this.#clock.monotonic() > sendBy) throw new ApiError(0, TOO_LATE, "the reading is too old");
    };
    check();
    if (this.dryRun) return undefined;
    const beforeSend = (): void => {
      check();
      this.#writes.labels(method).inc();
    };
    const send = (): Promise<T> => {
      // Also here, since stopping a request in `beforeSend` costs its connection.
      check();
      return this.client.request<T>(method, path, {
        ...options,
        signal,
        beforeSend,
        timeoutMs: WRITE_TIMEOUT_MS,
      });
    };
    const { namespace, resource } = destinationOf(path);
    return this.#inTurn(resource, namespace, signal, send, onSlow);
  }

  async #inTurn<T>(
    name: string,
    namespace: string,
    signal: AbortSignal,
    call: () => Promise<T>,
    onSlow: OnSlow | undefined,
  ): Promise<T> {
    const clock = this.#clock;
    const lane = this.#lanes.get(name) ?? { queue: new FairQueue(LIMITS), inFlight: new Set() };
    this.#lanes.set(name, lane);
    const queuedAt = clock.monotonic();
    const own = { namespace, sentAt: Infinity };
    let told: string | undefined;
    const look = (): void => {
      const isLong = clock.monotonic() - queuedAt >= LONG_QUEUE_MS && own.sentAt === Infinity;
      const waitsFor =
        this.#describeWait(name, lane, own) ??
        told ??
        (isLong ? `it is queued behind this namespace's many other ${callsIn(name)}` : undefined);
      if (waitsFor !== undefined && waitsFor !== told) onSlow?.((told = waitsFor));
      cancel = clock.after(1_000, look);
    };
    let cancel = onSlow && clock.after(SLOW_MS, look);
    try {
      return await lane.queue.run(namespace, async () => {
        if (signal.aborted) throw postponed("the term has ended");
        own.sentAt = clock.monotonic();
        lane.inFlight.add(own);
        try {
          return await call();
        } finally {
          lane.inFlight.delete(own);
        }
      });
    } finally {
      cancel?.();
    }
  }

  /** Other namespaces are not named, since a tenant reads this. */
  #describeWait(
    name: string,
    { inFlight }: Lane,
    { namespace, sentAt }: { namespace: string; sentAt: number },
  ): string | undefined {
    const now = this.#clock.monotonic();
    const calls = callsIn(name);
    const slow = `for over ${SLOW_MS / 1000} s`;
    const cause = name === READS ? "" : `; look for a slow admission webhook on ${name}`;
    if (sentAt !== Infinity)
      return now - sentAt >= SLOW_MS ? `the API server has not answered ${slow}${cause}` : undefined;
    if ([...inFlight].some((call) => call.namespace === namespace && now - call.sentAt >= SLOW_MS))
      return `it is queued behind this namespace's other ${calls}, which the API server has not answered ${slow}${cause}`;
    return undefined;
  }
}
