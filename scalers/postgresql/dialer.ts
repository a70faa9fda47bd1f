// Finds a server to log in to, in libpq's order.
import type { LookupFunction } from "node:net";
import type { ConnectionOptions } from "node:tls";
import type pg from "pg";
import { abortable, MetricError, misconfigured } from "../contract/index.js";
import type { ListenContext, SqlDriver } from "../kit/index.js";
import { tlsOptions } from "../kit/net/tls.js";
import { explain, isServerError } from "./errors.js";
import { Listener } from "./listener.js";
import type { PasswordSource } from "./login.js";
import { Session } from "./session.js";
import type { Server, SessionKind, Settings, SslMode, Target } from "./target.js";
import { Wire } from "./wire.js";

type Encryption = "none" | "if offered" | "required";
type Wanted = Exclude<SessionKind, "prefer-standby">;

const ATTEMPTS: Record<SslMode, Encryption[]> = {
  disable: ["none"],
  allow: ["none", "required"],
  prefer: ["if offered", "none"],
  require: ["required"],
  "verify-ca": ["required"],
  "verify-full": ["required"],
};

const TESTS: Record<Exclude<Wanted, "any">, string> = {
  primary: "NOT pg_is_in_recovery()",
  standby: "pg_is_in_recovery()",
  "read-write": "NOT pg_is_in_recovery() AND NOT current_setting('default_transaction_read_only')::bool",
  "read-only": "pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool",
};

async function requireKind(session: Session, wanted: Wanted): Promise<void> {
  if (wanted === "any") return;
  if ((await session.firstRow(`SELECT ${TESTS[wanted]}`))[0] === "t") return;
  session.close();
  throw new MetricError("UNAVAILABLE", `it is not ${wanted}, as target_session_attrs asks`);
}

export class Dialer implements SqlDriver<Settings> {
  readonly #tls: ConnectionOptions;
  readonly #listener = new Listener((signal, deadline) => this.open(signal, deadline));

  constructor(
    private readonly Client: typeof pg.Client,
    private readonly target: Target,
    private readonly passwords: PasswordSource,
    private readonly lookup: LookupFunction,
    /** To keep out of messages. */
    private readonly password?: string,
  ) {
    // As in libpq, a given CA is the only one trusted.
    this.#tls = tlsOptions(target.tls, []);
    if (target.sslMode !== "verify-full") this.#tls.checkServerIdentity = () => undefined;
  }

  /** `deadline` is a time on `performance.now()`. */
  async open(signal: AbortSignal, deadline: number): Promise<Session> {
    const { servers, sessionKind, connectTimeoutMs = Infinity } = this.target;
    const kinds: Wanted[] = sessionKind === "prefer-standby" ? ["standby", "any"] : [sessionKind];
    const candidates = kinds.flatMap((wanted) => servers.map((server) => ({ server, wanted })));
    const failures: MetricError[] = [];

    for (const [index, { server, wanted }] of candidates.entries()) {
      const password = await abortable(this.passwords.passwordFor(server, signal), signal);
      // A silent server must leave time for the next.
      const share = (deadline - performance.now()) / (candidates.length - index);
      const patience = Math.max(1, Math.ceil(Math.min(share, connectTimeoutMs)));
      const attempt = new AbortController();
      const timer = setTimeout(() => attempt.abort(new Error(`no answer in ${patience} ms`)), patience);
      try {
        return await this.#logIn(server, wanted, password, AbortSignal.any([signal, attempt.signal]));
      } catch (error) {
        // Class 28 is an invalid authorization.
        if (password && isServerError(error) && error.code.startsWith("28"))
          this.passwords.refused?.(password);
        failures.push(explain(error, `cannot connect to ${server.host}:${server.port}`, password));
        if (signal.aborted) break;
      } finally {
        clearTimeout(timer);
      }
    }
    const code = failures.find(({ code }) => code !== "UNAVAILABLE")?.code ?? "UNAVAILABLE";
    throw new MetricError(code, [...new Set(failures.map(({ message }) => message))].join("; "));
  }

  isLost(error: unknown): boolean {
    return isServerError(error) ? error.code.startsWith("57P") : !(error instanceof MetricError);
  }

  explain(error: unknown): MetricError {
    return explain(error, "the query failed", this.password);
  }

  listen(channel: string, context: ListenContext): Promise<void> {
    return this.#listener.listen(channel, context).catch((error: unknown) => {
      throw explain(error, "cannot listen on notifyChannel", this.password);
    });
  }

  close(): void {
    this.#listener.close();
    this.passwords.close?.();
  }

  async #logIn(
    server: Server,
    wanted: Wanted,
    password: string | undefined,
    signal: AbortSignal,
  ): Promise<Session> {
    const failures: unknown[] = [];
    for (const encryption of ATTEMPTS[this.target.sslMode]) {
      signal.throwIfAborted();
      const wire = new Wire();
      try {
        return await abortable(this.#attempt(wire, server, encryption, wanted, password), signal);
      } catch (error) {
        wire.destroy(error as Error);
        failures.push(error);
        // The other transport can help only if this one was turned down, by the server or in the handshake.
        const turnedDown = encryption === "none" ? isServerError(error) : wire.encrypted;
        if (!turnedDown || error instanceof MetricError) break;
      }
    }
    // "No pg_hba.conf entry" for one transport says less than a wrong password on the other.
    const refusals = failures.filter(isServerError);
    throw refusals.find(({ code }) => code !== "28000") ?? refusals[0] ?? failures[0];
  }

  async #attempt(
    wire: Wire,
    server: Server,
    encryption: Encryption,
    wanted: Wanted,
    password: string | undefined,
  ): Promise<Session> {
    await wire.open(server, { lookup: this.lookup });
    if (encryption !== "none") await wire.offerTls(server, this.#tls);
    if (encryption === "required" && !wire.encrypted) {
      throw misconfigured("the server does not offer TLS; turn it on there, or set sslmode=disable");
    }
    const session = new Session(this.Client, wire, this.target, password);
    await session.logIn();
    await requireKind(session, wanted);
    return session;
  }
}
