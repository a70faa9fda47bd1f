// One connection per broker, which all triggers on the cluster share.
import type { LookupFunction } from "node:net";
import type { ConnectionOptions } from "node:tls";
import {
  type Account,
  type Address,
  BoundedSocket,
  connectionError,
  formatAddress,
  type Line,
  MetricError,
  Redialer,
} from "../kit/index.js";
import { resolveAll } from "../kit/net/resolve.js";
import type { Api } from "./apis.js";
import { logIn, type Login } from "./sasl.js";
import { requestsOver, type Send } from "./wire.js";

export interface Dialling {
  lookup: LookupFunction;
  tls?: ConnectionOptions;
  login?: Login;
}

export const MOST_BROKERS = 256;

export const tooManyBrokers = (): MetricError =>
  new MetricError("RESOURCE_EXHAUSTED", `the cluster has more than ${MOST_BROKERS} brokers`);

function connectBroker(broker: Address, { lookup, tls, login }: Dialling): Redialer<Send> {
  const address = formatAddress(broker);
  const broken = (error: unknown): MetricError => {
    if (error instanceof MetricError) return error;
    const { code, message } = connectionError(address, "Kafka's protocol", error);
    return new MetricError(code, `${message}; check the address, tls and sasl`);
  };
  const dialer = {
    maxAgeMs: Infinity,
    async dial({ signal, lost }: Line): Promise<Send> {
      const socket = new BoundedSocket(`${address} does not speak Kafka's protocol`);
      socket.on("error", (error) => lost(broken(error)));
      // The cluster names its brokers, and a socket would dial an address without asking `lookup` if it may.
      await resolveAll(lookup, broker.host)
        .then(() => socket.open(broker, { lookup, tls, signal, tlsParameter: "tls" }))
        .catch((error: unknown) => Promise.reject(broken(error)));
      const send = await requestsOver(socket, address);
      // A broker cuts a connection whose login has run out, so a new one is dialled before then.
      if (login) dialer.maxAgeMs = (await logIn(send, login, signal)) * 0.8;
      return send;
    },
  };
  return new Redialer(dialer);
}

export class Brokers {
  readonly #connections = new Map<string, Redialer<Send>>();
  #closed = false;

  constructor(private readonly dialling: Dialling) {}

  async ask<Request, Answer>(
    broker: Address,
    api: Api<Request, Answer>,
    request: Request,
    { signal, account }: { signal: AbortSignal; account?: Account },
  ): Promise<Answer> {
    return this.#connectionTo(broker).use(signal, (send) => send(api, request, account));
  }

  /** Logs in ahead of a request, which will report any failure. */
  dial(broker: Address, signal: AbortSignal): void {
    this.#connectionTo(broker)
      .use(signal, () => Promise.resolve())
      .catch(() => {});
  }

  /** Hangs up on every other address, such as a bootstrap address in front of these brokers. */
  async keepOnly(brokers: readonly Address[]): Promise<void> {
    const kept = new Set(brokers.map(formatAddress));
    const others = [...this.#connections].filter(([address]) => !kept.has(address));
    for (const [address] of others) this.#connections.delete(address);
    await Promise.all(others.map(([, connection]) => connection.close()));
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.keepOnly([]);
  }

  #connectionTo(broker: Address): Redialer<Send> {
    if (this.#closed) throw new MetricError("UNAVAILABLE", "the client is closed");
    const address = formatAddress(broker);
    const known = this.#connections.get(address);
    if (known) return known;
    // There is room for as many bootstrap addresses again.
    if (this.#connections.size >= 2 * MOST_BROKERS) throw tooManyBrokers();
    const connection = connectBroker(broker, this.dialling);
    this.#connections.set(address, connection);
    return connection;
  }
}
