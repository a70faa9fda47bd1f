// Asks an event hub about its partitions. This takes AMQP, since the REST API needs Manage rights and consumers
// have only Listen.
import type { LookupFunction } from "node:net";
import { sharedAccessSignature, SIGNATURE_SECONDS } from "../azure-servicebus/administration.js";
import type { Endpoint } from "../azure-servicebus/endpoint.js";
import { azureTokens } from "../kit/azure/tokens.js";
import { RateLimit } from "../kit/http/rate-limit.js";
import { listOf, MetricError, misconfigured, Redialer, z } from "../kit/index.js";
import { TokenCache } from "../kit/token-cache.js";
import { type Answer, asAnswer, type Ask, dialAmqp } from "./amqp.js";

const SCOPE = "https://eventhubs.azure.net//.default";
/** Azure asks a client to wait 4 s when the namespace is busy. */
const BUSY = { firstMs: 4_000, longestMs: 60_000 };

export interface HubEndpoint extends Endpoint {
  name: string;
  isEmulator?: boolean;
}

export interface Partition {
  /** The sequence numbers of the oldest event that is kept, and of the newest. */
  first: number;
  last: number;
  isEmpty: boolean;
}

const hubProperties = z.object({ partition_ids: listOf(z.string().regex(/^\d{1,5}$/)) });
const partitionProperties = z.object({
  begin_sequence_number: z.number(),
  last_enqueued_sequence_number: z.number(),
  is_partition_empty: z.boolean().optional(),
});

interface Session {
  ask: Ask;
  /** The token that the connection was last given, and the server's word on it. */
  claim?: { token: string; answer: Promise<Answer> };
}

export class Hub {
  readonly #audience: string;
  readonly #tokens: TokenCache<string>;
  readonly #redialer: Redialer<Session>;
  readonly #limit: RateLimit;

  constructor(
    private readonly endpoint: HubEndpoint,
    lookup: LookupFunction,
  ) {
    const { host, name, credential, isEmulator } = endpoint;
    const { hostname, port } = new URL(`sb://${host}`);
    const address = { host: hostname, port: Number(port || (isEmulator ? 5672 : 5671)) };
    this.#audience = `sb://${host}/${name}/$management`;
    this.#limit = new RateLimit([host, credential]);
    this.#redialer = new Redialer({
      dial: async (line) => ({ ask: await dialAmqp(address, !isEmulator, lookup, line) }),
    });
    this.#tokens =
      "identity" in credential
        ? azureTokens(credential.identity, SCOPE, lookup)
        : new TokenCache("the connection string", () =>
            Promise.resolve({
              value:
                "key" in credential
                  ? sharedAccessSignature(this.#audience, credential)
                  : credential.signature,
              expiresInMs: SIGNATURE_SECONDS * 1000,
            }),
          );
  }

  async partitionIds(signal: AbortSignal): Promise<string[]> {
    return (await this.#read(hubProperties, { type: "com.microsoft:eventhub" }, signal)).partition_ids;
  }

  async partition(id: string, signal: AbortSignal): Promise<Partition> {
    const found = await this.#read(
      partitionProperties,
      { type: "com.microsoft:partition", partition: id },
      signal,
    );
    const { begin_sequence_number: first, last_enqueued_sequence_number: last } = found;
    return { first, last, isEmpty: found.is_partition_empty ?? last < 0 };
  }

  close(): Promise<void> {
    this.#tokens.close();
    return this.#redialer.close();
  }

  async #read<T>(schema: z.ZodType<T>, what: Record<string, string>, signal: AbortSignal): Promise<T> {
    for (let isRetry = false; ; isRetry = true) {
      this.#limit.refuseDuringPause();
      const token = await this.#tokens.get(signal);
      const { status, body } = await this.#redialer
        .use(signal, (session) => this.#ask(session, token, what))
        .catch(asAnswer);
      if (status === 401 && !isRetry && this.#tokens.refused(token)) continue;
      const found = status === 200 ? schema.safeParse(body).data : undefined;
      if (found !== undefined) return found;
      if (status === 429 || status === 503)
        this.#limit.backOff(`${this.endpoint.host} is busy, and asks for a pause`, BUSY);
      throw this.#failure(status);
    }
  }

  async #ask(session: Session, token: string, what: Record<string, string>): Promise<Answer> {
    if (session.claim?.token !== token) {
      const type = "identity" in this.endpoint.credential ? "jwt" : "servicebus.windows.net:sastoken";
      session.claim = {
        token,
        answer: session.ask("$cbs", { operation: "put-token", type, name: this.#audience }, token),
      };
    }
    const claimed = await session.claim.answer;
    if (claimed.status !== 200 && claimed.status !== 202) {
      session.claim = undefined;
      return claimed;
    }
    return session.ask(
      "$management",
      { operation: "READ", name: this.endpoint.name, security_token: token, ...what },
      "",
    );
  }

  #failure(status: number): MetricError {
    const { host, name } = this.endpoint;
    if (status === 401)
      return misconfigured(
        `${host} refused the login; check the key in connection or the identity's role Azure Event Hubs Data Receiver, and the namespace's network rules`,
      );
    if (status === 403)
      return misconfigured(
        `${host} forbids reading ${name}; check that the hub is not disabled, and its quotas`,
      );
    if (status === 404)
      return misconfigured(`${host} has no event hub ${name}; check eventHubName or EntityPath`);
    return new MetricError(
      "UNAVAILABLE",
      status >= 400 ? `${host} answered ${status}` : `${host} did not answer as Event Hubs does`,
    );
  }
}
