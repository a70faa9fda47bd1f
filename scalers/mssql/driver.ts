// Loaded on first use, as it imports the SQL Server library.
import type { LookupFunction, Socket } from "node:net";
import { rootCertificates } from "node:tls";
import type { ConnectionAuthentication } from "tedious";
import { instanceLookup } from "tedious/lib/instance-lookup.js";
import { type AzureIdentity, azureTokens } from "../kit/azure/tokens.js";
import {
  abortable,
  type Address,
  BoundedSocket,
  connectionError,
  formatAddress,
  MetricError,
  misconfigured,
  type SqlDriver,
  tlsOptions,
} from "../kit/index.js";
import { resolveAll } from "../kit/net/resolve.js";
import type { TokenCache } from "../kit/token-cache.js";
import type { Target } from "./connection-string.js";
import { GuardedConnection } from "./guarded-connection.js";
import { Session } from "./session.js";

export interface Endpoint extends Target {
  ca?: string;
  azure?: AzureIdentity;
}

const AZURE_SCOPE = "https://database.windows.net/.default";
/** Enough for 10,000 series, and little enough that the densest answer is parsed quickly. */
const MOST_BYTES = 2 * 2 ** 20;
/** Azure's gateway and an availability group's listener each redirect once. */
const MOST_REDIRECTS = 2;
const MAX_QUOTED = 300;
const LOGIN_FAILED = 18456;
/** A deadlock, a lock timeout, and Azure SQL's errors for a database that is busy, moving or waking. */
const PASSING = [1205, 1222, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920];
const REMEDIES: Record<number, string> = {
  229: "grant the login SELECT on it",
  4060: "check database, and that the login has a user there",
  [LOGIN_FAILED]: "check the login and its password",
};

/** What the server said, as opposed to a failure of the connection. */
class ServerError extends Error {
  constructor(
    readonly number: number,
    message: string,
  ) {
    super(message);
  }
}

const firstOf = (error: unknown): unknown => (error instanceof AggregateError ? error.errors[0] : error);
const isFromServer = (error: unknown): error is ServerError =>
  error instanceof Error && typeof (error as ServerError).number === "number";
const isTimeout = (error: unknown): boolean => (error as { code?: unknown }).code === "ETIMEOUT";
/** The library wraps the socket's errors. */
const causeOf = (error: unknown): unknown =>
  error instanceof Error && !(error instanceof MetricError) && error.cause ? causeOf(error.cause) : error;

export class MssqlDriver implements SqlDriver<undefined> {
  readonly #tokens: TokenCache<string> | undefined;
  readonly #address: string;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly lookup: LookupFunction,
  ) {
    const { host, port, instance, azure, ca } = endpoint;
    // It throws for a `ca` that is not PEM, which the library would pass over.
    tlsOptions({ ca });
    this.#tokens = azure && azureTokens(azure, AZURE_SCOPE, lookup);
    this.#address = port === undefined ? `${host}\\${instance}` : formatAddress({ host, port });
  }

  async open(signal: AbortSignal): Promise<Session> {
    try {
      const port = this.endpoint.port ?? (await this.#portOfInstance(signal));
      return await this.#logIn(port, signal).catch((error: unknown) => {
        if (!this.#tokens || !isFromServer(error) || error.number !== LOGIN_FAILED) throw error;
        this.#tokens.discard();
        return this.#logIn(port, signal);
      });
    } catch (error) {
      throw this.explain(error);
    }
  }

  isLost(error: unknown): boolean {
    return !(error instanceof MetricError) && !isFromServer(firstOf(error)) && !isTimeout(error);
  }

  explain(failure: unknown): MetricError {
    const error = causeOf(firstOf(failure));
    if (isTimeout(error))
      return new MetricError("UNAVAILABLE", "the query ran out of time; make it faster or raise timeout");
    if (!isFromServer(error)) return connectionError(this.#address, "SQL Server's protocol", error);
    const { password = "" } = this.endpoint;
    // The message is about the user's own SQL or login. Holes in it would give a very short password away.
    const message = password.length >= 4 ? error.message.replaceAll(password, "***") : error.message;
    const remedy =
      this.#tokens && error.number === LOGIN_FAILED
        ? "create a user FROM EXTERNAL PROVIDER for the identity"
        : REMEDIES[error.number];
    return new MetricError(
      PASSING.includes(error.number) ? "UNAVAILABLE" : "FAILED_PRECONDITION",
      `${this.#address} answered: ${message.slice(0, MAX_QUOTED)} (error ${error.number})${remedy ? `; ${remedy}` : ""}`,
    );
  }

  close(): void {
    this.#tokens?.close();
  }

  async #portOfInstance(signal: AbortSignal): Promise<number> {
    const { host, instance: instanceName = "" } = this.endpoint;
    const [found] = await abortable(resolveAll(this.lookup, host), signal);
    return instanceLookup({
      server: found?.address ?? host,
      instanceName,
      timeout: 700,
      retries: 2,
      signal,
    }).catch((cause: unknown) => {
      const message = `SQL Server Browser gave no port for ${this.#address}; check the instance, or give its port`;
      throw new MetricError("UNAVAILABLE", message, { cause });
    });
  }

  async #authentication(signal: AbortSignal): Promise<ConnectionAuthentication> {
    if (this.#tokens)
      return {
        type: "azure-active-directory-access-token",
        options: { token: await this.#tokens.get(signal) },
      };
    const { user = "", password = "" } = this.endpoint;
    const [domain = "", userName] = user.split("\\");
    if (userName !== undefined) return { type: "ntlm", options: { domain, userName, password } };
    return { type: "default", options: { userName: user, password } };
  }

  async #logIn(port: number, read: AbortSignal): Promise<Session> {
    const { host, database, readOnlyIntent, encrypt, trust, serverName, ca } = this.endpoint;
    const authentication = await this.#authentication(read);
    const unreadable = `${this.#address} does not speak SQL Server's protocol; check the port`;
    // The connection outlives the read that opens it, so the read's signal counts only until it has logged in.
    const failed = new AbortController();
    const signal = AbortSignal.any([read, failed.signal]);
    const sockets: BoundedSocket[] = [];

    const connector = async (address: Address): Promise<BoundedSocket> => {
      if (sockets.length > MOST_REDIRECTS)
        throw misconfigured(`${this.#address} keeps redirecting the login`);
      // A redirect's address comes from the server, so `prepare` has not checked it.
      if (sockets.length > 0) await resolveAll(this.lookup, address.host);
      signal.throwIfAborted();
      const socket = new BoundedSocket(unreadable, MOST_BYTES);
      sockets.push(socket);
      return socket.open(address, { lookup: this.lookup });
    };
    const options = {
      ...{ port, database, readOnlyIntent, serverName, appName: "plimsoll" },
      connector: connector as unknown as () => Promise<Socket>,
      encrypt: encrypt === "strict" ? encrypt : encrypt !== "disable",
      trustServerCertificate: trust,
      cryptoCredentialsDetails: ca ? { ca: [...rootCertificates, ca], allowPartialTrustChain: true } : {},
      // The host retries, and the read's signal is the deadline.
      maxRetriesOnTransientErrors: 0,
      connectTimeout: 60_000,
    };
    const connection = new GuardedConnection(
      { server: host, authentication, options },
      {
        beforeLogin: (isEncrypted) => {
          if (isEncrypted || encrypt !== "required") return;
          throw misconfigured(`${this.#address} offers no TLS, which encrypt, ca or podIdentity requires`);
        },
        onUnreadable() {
          failed.abort(misconfigured(unreadable));
          sockets.at(-1)?.destroy(misconfigured(unreadable));
        },
      },
    );
    // The library's own error for a refused login has no number, and is the last and least telling.
    let refusal: ServerError | undefined;
    connection.on("errorMessage", ({ number, message }) => (refusal ??= new ServerError(number, message)));
    try {
      const loggedIn = new Promise<void>((resolve, reject) =>
        connection.connect((error) => (error ? reject(error) : resolve())),
      );
      await abortable(loggedIn, signal);
      return new Session(sockets.at(-1) as BoundedSocket, connection);
    } catch (error) {
      for (const socket of sockets) socket.destroy(new Error("the login was given up"));
      if ((error as { code?: unknown }).code === "EENCRYPT")
        throw misconfigured(`${this.#address} requires TLS; remove encrypt=disable from connectionString`);
      throw refusal ?? error;
    }
  }
}
