// Holds what the secret stores gave, reads each secret again when it is due, and says when one has changed.
import type { LookupFunction } from "node:net";
import { LRUCache } from "lru-cache";
import { asMetricError } from "../../scalers/contract/errors.js";
import { MetricError, misconfigured } from "../../scalers/contract/index.js";
import { TokenCache } from "../../scalers/kit/token-cache.js";
import { type ByteBudget, sizeOfReferenced } from "../base/byte-budget.js";
import { backoffMs, type Cancel, type Clock } from "../base/clock.js";
import { FairQueue } from "../base/fair-queue.js";
import { hashOf } from "../base/hash.js";
import type { LiveCluster } from "../sources/source.js";
import {
  CHECK_AGAIN_MS,
  type KeptSecret,
  type Renewal,
  type SecretContent,
  type StoreCall,
  type StoredSecret,
} from "./provider.js";

const SHORTEST_WAIT_MS = 1_000;
const CONCURRENT_CALLS = 16;

export interface KeptSecretsOptions {
  clock: Clock;
  lookup: LookupFunction;
  live?: LiveCluster;
  /** How long a definition waits for a secret's first read. It fails until the read ends, and holds up nothing. */
  patienceMs: number;
  budget: ByteBudget;
}

interface Entry {
  key: string;
  name: string;
  /** The first to ask for it. Its turn in the queue and its memory count against that namespace. */
  namespace: string;
  cache: TokenCache<SecretContent>;
  outcome: Promise<KeptSecret>;
  /** Settles `outcome`, until the first read ends or has taken too long. */
  resolveFirst?: (outcome: Promise<KeptSecret>) => void;
  /** What `outcome` stands for. A read that finds the same changes nothing. */
  version?: string;
  renewal?: Renewal;
  failures: number;
  cancelRead?: Cancel;
  cancelDeadline?: Cancel;
  revoke(error: MetricError): void;
}

export const keptKey = ({ id }: StoredSecret): string => `kept ${hashOf(id)}`;

export class KeptSecrets {
  readonly #entries = new Map<string, Entry>();
  readonly #listeners: ((key: string) => void)[] = [];
  readonly #queue = new FairQueue({ slots: CONCURRENT_CALLS });
  /** One that is dropped only has to log in again. */
  readonly #logins = new LRUCache<string, { close?: () => void }>({
    max: 1_000,
    dispose: (it) => it.close?.(),
  });

  constructor(private readonly options: KeptSecretsOptions) {}

  /** Changes to it are reported under `keptKey(secret)` until `forget`. */
  get(namespace: string, secret: StoredSecret): Promise<KeptSecret> {
    const key = keptKey(secret);
    return (this.#entries.get(key) ?? this.#add(key, namespace, secret)).outcome;
  }

  onChange(listener: (key: string) => void): void {
    this.#listeners.push(listener);
  }

  forget(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.delete(key);
    entry.cancelRead?.();
    entry.cancelDeadline?.();
    entry.resolveFirst?.(Promise.reject(new MetricError("CANCELLED", `${entry.name} is no longer wanted`)));
    this.options.budget.release(entry);
  }

  close(): void {
    for (const key of this.#entries.keys()) this.forget(key);
    this.#logins.clear();
  }

  #call(signal: AbortSignal): StoreCall {
    const { clock, lookup, live } = this.options;
    return {
      signal,
      lookup,
      now: () => clock.monotonic(),
      shared: <T extends object>(id: unknown, create: () => T): T => {
        const key = hashOf(id);
        const login = (this.#logins.get(key) as T | undefined) ?? create();
        this.#logins.set(key, login);
        return login;
      },
      serviceAccountToken: (namespace, name) =>
        live?.serviceAccountToken(namespace, name) ??
        Promise.reject(misconfigured("a ServiceAccount's token needs a cluster")),
    };
  }

  #add(key: string, namespace: string, secret: StoredSecret): Entry {
    const { clock, patienceMs } = this.options;
    const cache = new TokenCache<SecretContent>(
      "its store",
      async (signal) => {
        const grant = await secret.read(this.#call(signal));
        return { ...grant, renewInMs: grant.renewInMs ?? CHECK_AGAIN_MS };
      },
      () => clock.monotonic(),
    );
    let resolveFirst: Entry["resolveFirst"];
    const outcome = new Promise<KeptSecret>((resolve) => (resolveFirst = resolve));
    const revoke = (error: MetricError): void => {
      cache.discard();
      this.#publish(entry, error);
    };
    const entry: Entry = {
      key,
      name: secret.name,
      namespace,
      cache,
      outcome,
      resolveFirst,
      failures: 0,
      revoke,
    };
    this.#entries.set(key, entry);
    entry.cancelDeadline = clock.after(patienceMs, () =>
      this.#publish(entry, new MetricError("UNAVAILABLE", "its store has not answered yet")),
    );
    void this.#read(entry);
    return entry;
  }

  #isKept(entry: Entry): boolean {
    return this.#entries.get(entry.key) === entry;
  }

  async #read(entry: Entry): Promise<void> {
    const { clock } = this.options;
    const { cache } = entry;
    let failure: MetricError | undefined;
    try {
      const content = await this.#queue.run(entry.namespace, () =>
        this.#isKept(entry) ? cache.renew() : undefined,
      );
      if (this.#isKept(entry)) this.options.budget.keep(entry, sizeOfReferenced(content));
      entry.renewal = content?.issued
        ? { first: entry.renewal?.first ?? content.keys, at: clock.monotonic() }
        : undefined;
    } catch (error) {
      failure = asMetricError(error);
      // Only an outage is bridged. A secret that was deleted, or a right that was withdrawn, stops working.
      if (failure.code !== "UNAVAILABLE") cache.discard();
    }
    if (!this.#isKept(entry)) return;
    this.#publish(entry, failure);

    entry.failures = failure ? entry.failures + 1 : 0;
    const dueInMs = failure
      ? backoffMs(entry.failures, 1_000, CHECK_AGAIN_MS)
      : cache.renewAt - clock.monotonic();
    entry.cancelRead = clock.after(Math.max(dueInMs, SHORTEST_WAIT_MS), () => void this.#read(entry));
  }

  #publish(entry: Entry, failure: MetricError | undefined): void {
    const { clock } = this.options;
    const { cache, name } = entry;
    const content = cache.current;
    const { code, message } =
      failure ?? new MetricError("UNAVAILABLE", "it expired before its store answered");
    const warning = failure && `${name} cannot be read, so its last value is in use: ${message}`;

    entry.cancelDeadline?.();
    if (content && cache.expiresAt < Infinity)
      entry.cancelDeadline = clock.after(cache.expiresAt - clock.monotonic() + 1, () =>
        this.#publish(entry, cache.failure),
      );
    if (!content) {
      cache.discard();
      entry.renewal = undefined;
      this.options.budget.release(entry);
    }

    const version = hashOf(content ? [content, warning] : message);
    if (version === entry.version) return;
    entry.version = version;
    entry.outcome = content
      ? Promise.resolve({ ...content, warning, renewal: entry.renewal })
      : Promise.reject(new MetricError(code, `cannot get ${name}: ${message}`));
    entry.outcome.catch(() => {});

    const { resolveFirst } = entry;
    entry.resolveFirst = undefined;
    if (resolveFirst) resolveFirst(entry.outcome);
    else for (const listener of this.#listeners) listener(entry.key);
  }
}
