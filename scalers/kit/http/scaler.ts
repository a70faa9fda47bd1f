// Builds a scaler for a backend that is read over HTTP.
import { unescape } from "node:querystring";
import { isDeepStrictEqual } from "node:util";
import {
  type ConnectContext,
  type Declaration,
  invalidParameter,
  type Measurement,
  type ReadContext,
  type Scaler,
  type TriggerContext,
  type Values,
} from "../../contract/index.js";
import { timeoutParameterFor } from "../timeout.js";
import { HttpApi } from "./api.js";
import type { RequestSigner } from "./auth.js";
import { basicAuthorization } from "./client.js";
import { HttpConnection, type HttpServer } from "./connection.js";

/** Plain JSON. Triggers with equal endpoints share their connections. */
export interface HttpEndpoint<Identity> {
  server: HttpServer;
  /** What `signer` needs, for a scheme of the backend's own. The common ones are in `server.signing`. */
  identity?: Identity;
}

/** Without a `username` there is none. */
interface Login {
  username?: string;
  password?: string;
}

export interface HttpScaler<D extends Declaration, Query, Identity> extends Omit<
  Scaler<D>,
  "prepare" | "connect" | "read" | "subscribe" | "renew" | "close"
> {
  /** The backend's name in messages, such as "Loki". */
  service: string;
  /** Pure. `login`, or else a login in the server's URL, becomes basic authentication. */
  prepare(
    values: Values<D>,
    trigger: TriggerContext,
  ): HttpEndpoint<Identity> & { query: Query; login?: Login; minIntervalMs?: number };
  /** Called once for each endpoint that has an `identity`. */
  signer?(identity: Identity, context: ConnectContext): RequestSigner | Promise<RequestSigner>;
  /** A bare number is one series without labels. */
  read(api: HttpApi, query: Query, context: ReadContext): Promise<Measurement | number>;
}

interface Client<Identity> {
  endpoint: HttpEndpoint<Identity>;
  connection: HttpConnection;
}

/** Whoever gives a certificate expects encryption, and a login sent without it could be read on the way. */
function requireEncryption({ url, tls }: HttpServer, values: Record<string, unknown>): void {
  const given = tls && (["ca", "cert"] as const).find((name) => tls[name] ?? values[name]);
  if (!given || new URL(url).protocol === "https:") return;
  throw invalidParameter(
    given,
    `${given} is set, but the address starts with http://, which is not encrypted`,
    `use https://, or remove ${given}`,
  );
}

function checkedServer(server: HttpServer, login: Login | undefined, trigger: TriggerContext): HttpServer {
  const url = new URL(server.url);
  trigger.requireHost(url.hostname);
  const { username, password } = url;
  if (!login?.username && username === "" && password === "") return server;
  url.username = url.password = "";
  const authorization = basicAuthorization(
    login?.username ? `${login.username}:${login.password ?? ""}` : unescape(`${username}:${password}`),
  );
  return { ...server, url: url.href, headers: { authorization, ...server.headers } };
}

const withoutHeaders = ({ server, identity }: HttpEndpoint<unknown>): object => [
  { ...server, headers: undefined },
  identity,
];

/** Adds the `timeout` parameter, the check of the server's address, and the client. */
export function defineHttpScaler<const D extends Declaration, Query, Identity = never>(
  definition: HttpScaler<D, Query, Identity>,
): Scaler<D, HttpEndpoint<Identity>, Query, Client<Identity>> {
  return {
    ...definition,
    parameters: {
      ...definition.parameters,
      timeout: definition.parameters.timeout ?? timeoutParameterFor(definition.defaultTimeoutMs),
    },

    prepare(values, trigger) {
      const { server, identity, login, query, minIntervalMs } = definition.prepare(values, trigger);
      requireEncryption(server, values);
      const timeoutMs = typeof values.timeout === "number" ? values.timeout : undefined;
      return {
        endpoint: { server: checkedServer(server, login, trigger), identity },
        query,
        timeoutMs,
        minIntervalMs,
      };
    },

    async connect(endpoint, context) {
      const { server, identity } = endpoint;
      const signer = identity === undefined ? undefined : await definition.signer?.(identity, context);
      return { endpoint, connection: new HttpConnection(server, context.lookup, signer, identity) };
    },

    async read({ connection }, query, context) {
      const api = new HttpApi(connection, definition.service, context);
      const measured = await definition.read(api, query, context);
      return typeof measured === "number" ? { samples: [{ value: measured }] } : measured;
    },

    renew({ endpoint, connection }, renewed) {
      if (!isDeepStrictEqual(withoutHeaders(endpoint), withoutHeaders(renewed))) return false;
      connection.headers = renewed.server.headers ?? {};
      return true;
    },

    close: ({ connection }) => connection.close(),
  };
}
