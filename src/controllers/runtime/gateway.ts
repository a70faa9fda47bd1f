// The controllers' only way to the API server: shared fairly between namespaces, and shut when this process may
// not write.
import { Counter } from "prom-client";
import type { Clock } from "../../base/clock.js";
import { FairQueue } from "../../base/fair-queue.js";
import { type KubeClient, type Method, type RequestOptions } from "../../kube/client.js";
import { ApiError } from "../../kube/errors.js";
import { registerScraped } from "../../telemetry/scraped.js";
import type { Telemetry } from "../../telemetry/telemetry.js";

export interface Write extends Pick<RequestOptions, "body" | "contentType" | "query" | "accept"> {
  method: Exclude<Method, "GET">;
  path: string;
  /** On the monotonic clock. After it, the reading behind the write is too old, and the write is postponed. */
  sendBy?: number;
  /** It is dropped as too late if many of the namespace's calls are waiting, so that it delays no poll. */
  isOptional?: boolean;
  /** The reason of the Event that reports a refusal, where KEDA has one of its own. */
  failureReason?: string;
  /** Errors that the caller deals with. They are neither reported nor backed off. */
  expects?: (error: ApiError) => boolean;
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
const WRITE_TIMEOUT_MS = 40_000;
export const SLOW_MS = 5_000;
/** A queue that is long but moving, as at a first start, is worth a word only after this long. */
const LONG_QUEUE_MS = 30_000;
const LIMITS = { slots: 16, perNamespace: 8, guaranteed: 2 };
/** With this many of a namespace's calls waiting, one that can be left for later is. */
const CROWDED = 32;
const READS = "reads";

/** Not a fault: the run is simply tried again. */
export class Postponed extends ApiError {
  constructor(why: string) {
    super(0, "Postponed", why);
  }
}

/** The write missed its `sendBy`, or is optional and had to give way. */
export class TooLate extends Postponed {}

/** Admission webhooks are registered per resource, such as `jobs` or `deployments/scale`. */
function destinationOf(path: string): { namespace: string; resource: string } {
  const [, namespace = "", plural = "", subresource = ""] =
    /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/[^/]+(\/.+)?)?$/.exec(path) ?? [];
  return { namespace, resource: plural + subresource };
}

const callsIn = (lane: string): string => (lane === READS ? READS : `writes to ${lane}`);

interface Call {
  namespace: string;
  /** `Infinity` while it is queued. */
  sentAt: number;
}

/** Other namespaces are not named, since a tenant reads this. */
function describeWait(lane: string, own: Call, inFlight: Set<Call>, now: number): string | undefined {
  const isSlow = ({ namespace, sentAt }: Call): boolean =>
    namespace === own.namespace && now - sentAt >= SLOW_MS;
  const cause = lane === READS ? "" : `; look for a slow admission webhook on ${lane}`;
  const unanswered = `the API server has not answered for over ${SLOW_MS / 1000} s${cause}`;
  if (inFlight.has(own)) return isSlow(own) ? unanswered : undefined;
  if (![...inFlight].some(isSlow)) return undefined;
  return `it is queued behind this namespace's other ${callsIn(lane)}, which ${unanswered}`;
}

export class Gateway {
  /**
   * One for reads, and one for the writes to each resource. While a namespace's Jobs wait for a webhook, its status
   * and Events can then still say so, and its Deployments still wake.
   */
  readonly #lanes = new Map<string, { queue: FairQueue; inFlight: Set<Call> }>();
  readonly #writes: Counter<"method">;
  readonly #clock: Clock;

  constructor(
    readonly client: KubeClient,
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
    registerScraped(registry, {
      name: "plimsoll_controller_calls_waiting",
      help: "The controllers' calls to the API server that wait for their turn.",
      points: () =>
        [...this.#lanes].map(([name, { queue }]) => ({ labels: { queue: name }, value: queue.waiting })),
    });
  }

  #isCrowded(namespace: string): boolean {
    let waiting = 0;
    for (const { queue } of this.#lanes.values()) waiting += queue.load(namespace).waiting;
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
    const { method, path, sendBy = Infinity, isOptional, ...options } = write;
    const { namespace, resource } = destinationOf(path);
    const { signal } = gate;
    const check = (): void => {
      const why = gate.whyClosed();
      if (why !== undefined) throw new Postponed(why);
      if (this.#clock.monotonic() > sendBy) throw new TooLate("the reading is too old");
    };
    check();
    if (this.dryRun) return undefined;
    if (isOptional && this.#isCrowded(namespace)) throw new TooLate("other calls are waiting");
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
    const lane = this.#lanes.get(name) ?? { queue: new FairQueue(LIMITS), inFlight: new Set<Call>() };
    this.#lanes.set(name, lane);
    const queuedAt = clock.monotonic();
    const own = { namespace, sentAt: Infinity };
    let told: string | undefined;
    const look = (): void => {
      const isLong = clock.monotonic() - queuedAt >= LONG_QUEUE_MS && own.sentAt === Infinity;
      const waitsFor =
        describeWait(name, own, lane.inFlight, clock.monotonic()) ??
        told ??
        (isLong ? `it is queued behind this namespace's many other ${callsIn(name)}` : undefined);
      if (waitsFor !== undefined && waitsFor !== told) onSlow?.((told = waitsFor));
      cancel = clock.after(1_000, look);
    };
    let cancel = onSlow && clock.after(SLOW_MS, look);
    try {
      return await lane.queue.run(namespace, async () => {
        if (signal.aborted) throw new Postponed("the term has ended");
        own.sentAt = clock.monotonic();
        lane.inFlight.add(own);
        return call();
      });
    } finally {
      lane.inFlight.delete(own);
      cancel?.();
    }
  }
}
