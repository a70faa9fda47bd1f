// Calls into scalers: with a deadline, measured, and with no secret in what comes back.
import type { LookupFunction } from "node:net";
import { Counter, Histogram } from "prom-client";
import { asMetricError } from "../../scalers/contract/errors.js";
import { MetricError, misconfigured, type ReadContext } from "../../scalers/contract/index.js";
import type { QueryMemory } from "../../scalers/contract/memory.js";
import { ByteBudget } from "../base/byte-budget.js";
import { CpuTurns } from "../base/cpu-turns.js";
import { FairQueue } from "../base/fair-queue.js";
import { createLookup, type LookupSettings } from "../base/lookup.js";
import { resolverRecords } from "../base/resolver.js";
import { redact } from "../catalog/redact.js";
import type { Measurement } from "../../scalers/contract/scaler.js";
import type { Binding } from "../catalog/trigger.js";
import type { LiveCluster } from "../sources/source.js";
import { registerScraped } from "../telemetry/scraped.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { type Client, Clients } from "./clients.js";
import { PREFETCH_SHARE } from "./concurrency.js";
import { ReadAttempt, type SharedLimits } from "./read-attempt.js";
import { type Reading, toValues } from "./reading.js";
import { PushStreams } from "./streams.js";

export interface BackendSettings extends LookupSettings {
  budget?: ByteBudget;
  /** The time by the API server's clock, which others judge a reading's age by. The default is the clock's. */
  clusterTime?: () => number;
}

/** Reads in flight over all clients. Each holds a socket. One namespace's first polls, 3 ms apart, may take 3 s each. */
export const READS = { slots: 2_048, perNamespace: 1_024, guaranteed: 64 };

function withoutSecrets(cause: unknown, secrets: readonly string[]): MetricError {
  const error = asMetricError(cause);
  const { code, message } = redact(error, secrets);
  return new MetricError(code, message, { retryAfterMs: error.retryAfterMs });
}

export class Backends {
  readonly clients: Clients;
  readonly limits: SharedLimits;
  readonly lookup: LookupFunction;
  readonly streams: PushStreams;
  readonly #clusterTime: () => number;
  readonly #reads = new FairQueue(READS);
  readonly #duration: Histogram<"type">;
  readonly #errors: Counter<"type" | "code">;

  constructor(
    private readonly telemetry: Telemetry,
    private readonly live: LiveCluster | undefined,
    settings: BackendSettings,
  ) {
    const { clock, log } = telemetry;
    this.lookup = createLookup(settings);
    this.#clusterTime = settings.clusterTime ?? (() => clock.now());
    this.limits = { clock, budget: settings.budget ?? new ByteBudget(), turns: new CpuTurns(clock) };
    this.clients = new Clients({
      clock,
      log,
      lookup: this.lookup,
      records: resolverRecords(settings.resolvConf),
    });
    this.streams = new PushStreams(this.clients, telemetry);
    const registers = [telemetry.registry];
    this.#duration = new Histogram({
      name: "plimsoll_backend_read_duration_seconds",
      help: "Reads of backends, failed ones included.",
      labelNames: ["type"],
      buckets: [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
      registers,
    });
    this.#errors = new Counter({
      name: "plimsoll_backend_errors_total",
      help: "Reads of backends that failed.",
      labelNames: ["type", "code"],
      registers,
    });
    registerScraped(telemetry.registry, {
      name: "plimsoll_backend_clients",
      help: "Backend clients in use.",
      points: () => [{ labels: {}, value: this.clients.size }],
    });
  }

  /** Rejects with a MetricError. */
  async read(binding: Binding, client: Client, memory: QueryMemory): Promise<Reading> {
    const { clock } = this.telemetry;
    const { scaler } = binding;
    const attempt = new ReadAttempt(binding, this.limits);
    const { begunAt, signal } = attempt;
    try {
      const measurement = await client.queue
        .run(attempt, () =>
          this.#inNamespaceQueue(attempt, () => {
            const { connection } = client;
            attempt.proceed(connection);
            return connection.use(signal, (connected) =>
              scaler.read(connected, binding.query, this.#contextOf(binding, attempt, memory)),
            );
          }),
        )
        .catch((error: unknown): Measurement => {
          if (binding.allowsNoSeries && asMetricError(error).noSeries) return { samples: [] };
          throw error;
        });
      attempt.throwIfLate();
      const times = { begunAt, arrivedAt: clock.monotonic(), timestamp: this.#clusterTime() };
      // This runs on every poll, and in the bundle a spread is slow.
      return Object.assign(toValues(measurement, binding), times);
    } catch (cause) {
      // Blanking a password such as "postgres" out of a fixed message would give it away.
      const error = signal.aborted
        ? (signal.reason as MetricError)
        : (attempt.queueError ??
          withoutSecrets(cause, [...binding.secrets, ...client.connection.binding.secrets]));
      this.#errors.labels(scaler.type, error.code).inc();
      throw error;
    } finally {
      attempt.end();
      this.#duration.labels(scaler.type).observe((clock.monotonic() - begunAt) / 1000);
    }
  }

  /** Whether a read that nobody waits for may start, as far as the limits over all clients go. */
  hasRoomToSpare(namespace: string): boolean {
    const own = this.#reads.load(namespace).running;
    return own < READS.perNamespace * PREFETCH_SHARE && this.#reads.running < READS.slots * PREFETCH_SHARE;
  }

  #inNamespaceQueue<T>(attempt: ReadAttempt, read: () => Promise<T>): Promise<T> {
    const { namespace, signal } = attempt;
    if (!this.#reads.hasRoom(namespace)) {
      attempt.waitFor(
        this.#reads.load(namespace).running >= READS.perNamespace
          ? `this namespace's other reads, of which ${READS.perNamespace} run at once`
          : `this and other namespaces' reads, of which ${READS.slots} run at once`,
      );
    }
    return this.#reads.run(namespace, read, { signal });
  }

  #contextOf({ scaler, namespace }: Binding, attempt: ReadAttempt, memory: QueryMemory): ReadContext {
    const { signal } = attempt;
    return {
      signal,
      account: attempt,
      timeoutMs: Math.max(Math.ceil(attempt.remainingMs), 1),
      now: () => this.telemetry.clock.now(),
      remember: memory.remember,
      list: (request) => {
        if (!this.live)
          throw misconfigured(
            `this ${scaler.type} trigger reads the cluster, so it does not work from files`,
          );
        return this.live.list(namespace, request, signal);
      },
    };
  }
}
