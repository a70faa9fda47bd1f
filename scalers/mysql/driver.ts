// Loaded on first use, as it imports the MySQL library.
import type { LookupFunction } from "node:net";
import { createConnection, type QueryError } from "mysql2";
import {
  BoundedSocket,
  connectionError,
  formatAddress,
  MetricError,
  misconfigured,
  type SqlDriver,
  tlsOptions,
} from "../kit/index.js";
import type { Target } from "./dsn.js";
import { isServerError, Session } from "./session.js";

const MAX_QUOTED = 300;
// Too many connections, shutdown, lock waits, deadlocks, interruption, and MariaDB's and MySQL's timeouts.
const PASSING = [1040, 1053, 1203, 1205, 1213, 1226, 1317, 1927, 1969, 3024];
const REMEDIES: Record<number, string> = {
  1045: "check the user and password",
  1142: "grant the user SELECT on it",
  1792: "the query must only read",
  1969: "make the query faster or raise timeout",
  3024: "make the query faster or raise timeout",
  3159: "set tls=true in connectionString",
};

export class MysqlDriver implements SqlDriver<undefined> {
  constructor(
    private readonly target: Target,
    private readonly lookup: LookupFunction,
  ) {}

  async open(signal: AbortSignal): Promise<Session> {
    const { tls } = this.target;
    try {
      return await this.#logIn(tls, signal).catch((error: QueryError) => {
        if (tls && tls.optional && error.code === "HANDSHAKE_NO_SSL_SUPPORT")
          return this.#logIn(undefined, signal);
        throw error;
      });
    } catch (error) {
      throw this.explain(error);
    }
  }

  isLost(error: unknown): boolean {
    return !(error instanceof MetricError) && (!isServerError(error) || error.fatal);
  }

  explain(error: unknown): MetricError {
    const { password = "" } = this.target;
    const address = formatAddress(this.target);
    const { code, message: said = "" } = error as Partial<QueryError>;
    if (code === "HANDSHAKE_NO_SSL_SUPPORT")
      return misconfigured(
        `${address} does not offer TLS; turn it on there, or remove tls from connectionString and any ca and cert`,
      );
    if (code === "MYSQL_CLEAR_PASSWORD_NOT_ENABLED")
      return misconfigured(
        `${address} asks for the password in clear text; set tls=true and allowCleartextPasswords=true`,
      );
    const method = /unknown plugin (\w{1,64})\./.exec(said)?.[1];
    if (method && code === "AUTH_SWITCH_PLUGIN_ERROR")
      return misconfigured(
        `${address} asks for the login method ${method}, which is not supported; give the user a password`,
      );
    if (!isServerError(error)) return connectionError(address, "MySQL", error);
    // The message is about the user's own SQL or login. Holes in it would give a very short password away.
    const message = password.length >= 4 ? error.message.replaceAll(password, "***") : error.message;
    const remedy = REMEDIES[error.errno];
    return new MetricError(
      PASSING.includes(error.errno) ? "UNAVAILABLE" : "FAILED_PRECONDITION",
      `${address} answered: ${message.slice(0, MAX_QUOTED)} (error ${error.errno})${remedy ? `; ${remedy}` : ""}`,
    );
  }

  async #logIn(tls: Target["tls"], signal: AbortSignal): Promise<Session> {
    const socket = new BoundedSocket(`${formatAddress(this.target)} does not speak MySQL; check the port`);
    // The connection outlives the read that opens it, so the signal counts only until it has logged in.
    const abort = (): void => void socket.destroy(signal.reason as Error);
    signal.throwIfAborted();
    signal.addEventListener("abort", abort);
    try {
      await socket.open(this.target, { lookup: this.lookup });
      const session = await this.#greet(socket, tls);
      await session.setUp(this.target.variables ?? []);
      return session;
    } catch (error) {
      const cause = socket.errored ?? error;
      socket.destroy();
      throw cause;
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  #greet(socket: BoundedSocket, tls: Target["tls"]): Promise<Session> {
    const { host, user, password, database, allowCleartextPasswords } = this.target;
    const secure = tls ? tlsOptions(tls) : undefined;
    const connection = createConnection({
      stream: socket,
      user,
      password,
      database,
      ssl: secure && {},
      flags: ["-LOCAL_FILES", "-MULTI_RESULTS"],
      connectTimeout: 0,
      // The library would otherwise compile, and keep, a parser for each shape of answer.
      disableEval: true,
      // MySQL 8's usual login needs the server's key when there is no TLS.
      allowPublicKeyRetrieval: true,
      enableCleartextPlugin: allowCleartextPasswords === true,
      authPlugins: {
        client_ed25519: () => async (challenge: Buffer) =>
          (await import("./ed25519.js")).signWithPassword(password ?? "", challenge),
        // Over TLS this login sends the password itself. The library does not see that this socket has TLS.
        ...(secure && {
          sha256_password: () => () => Buffer.from(socket.encrypted ? `${password ?? ""}\0` : "\0"),
        }),
      },
    });
    Object.assign(connection, {
      // The library's own TLS would parse answers outside the socket's protection, and check no IP address.
      startTLS: (done: () => void) =>
        void socket
          .startTls(host, secure ?? {})
          .then(() => done())
          .catch((error: Error) => socket.destroy(error)),
      // It would print to the console, between the lines of the JSON log.
      _warnPacketsOutOfOrder() {},
    });
    return new Promise((resolve, reject) => {
      connection.on("error", (error: Error) => {
        reject(error);
        socket.destroy(error);
      });
      connection.once("connect", () => resolve(new Session(socket, connection)));
    });
  }
}
