// KEDA's `authModes`, for the scalers that read over HTTP.
import { validateHeaderName, validateHeaderValue } from "node:http";
import {
  type Caution,
  type Declaration,
  flag,
  invalidParameter,
  missingParameter,
  parsed,
  text,
  type Values,
} from "../../contract/index.js";
import { splitList } from "../../contract/values.js";
import { basicAuthorization } from "./client.js";
import type { TlsSettings } from "../net/tls.js";

const COMMON_MODES = ["bearer", "basic", "tls", "custom"];

const credentialParameters = {
  bearerToken: {
    schema: text().optional(),
    from: ["auth"],
    aliases: ["token"],
    secret: true,
    doc: "The token of the `bearer` mode.",
  },
  username: { schema: text().optional(), from: ["auth"], doc: "The user of the `basic` mode." },
  password: { schema: text().optional(), from: ["auth"], secret: true, doc: "That user's password." },
  customAuthHeader: { schema: text().optional(), from: ["auth"], doc: "The header of the `custom` mode." },
  customAuthValue: { schema: text().optional(), from: ["auth"], secret: true, doc: "That header's value." },
  cert: { schema: text().optional(), from: ["auth"], doc: "The PEM client certificate of the `tls` mode." },
  key: { schema: text().optional(), from: ["auth"], secret: true, doc: "That certificate's PEM key." },
  ca: { schema: text().optional(), from: ["auth"], doc: "PEM certificates to trust beside the system's." },
  unsafeSsl: { schema: flag().default(false), doc: "Do not verify the server. Ignored when `ca` is set." },
} as const satisfies Declaration;

type HttpAuthDeclaration = typeof credentialParameters & {
  authModes: Omit<Declaration[string], "schema"> & {
    schema: ReturnType<ReturnType<typeof parsed<string[]>>["optional"]>;
  };
};

/** Spread these into a scaler's parameters. It applies `extraModes` itself. */
export function httpAuthParameters(extraModes: readonly string[] = []): HttpAuthDeclaration {
  const known = [...COMMON_MODES, ...extraModes];
  const modes = parsed(`a list of ${known.join(", ")}`, (value) => {
    const chosen = splitList(value);
    return chosen.every((mode) => known.includes(mode)) ? chosen : undefined;
  });
  return {
    authModes: {
      schema: modes.optional(),
      from: ["metadata", "auth"],
      aliases: ["authMode"],
      doc: "How to authenticate. Credentials are sent only for the modes listed.",
    },
    ...credentialParameters,
  };
}

const CREDENTIAL_OF_MODE = {
  bearer: "bearerToken",
  basic: "username",
  custom: "customAuthHeader",
  tls: "cert",
};

/** Spread these into the scaler's cautions. */
export const httpAuthCautions: readonly Caution[] = Object.entries(CREDENTIAL_OF_MODE).map(
  ([mode, name]) => ({
    text: `${name} is set and is not sent, because authModes does not list ${mode}`,
    remedy: `add ${mode} to authModes`,
    parameter: "authModes",
    ignored: true,
    // While authModes is set and cannot be seen, it may list anything.
    when: ({ has, values: { authModes } }) =>
      has(name) && (Array.isArray(authModes) ? !authModes.includes(mode) : !has("authModes")),
  }),
);

export interface HttpAuth {
  /** Names are in lower case. */
  headers: Record<string, string>;
  tls: TlsSettings;
}

export interface RequestSigner {
  /** The request's headers, with those that prove who sends it. Without `content`, it is a GET. */
  sign(
    url: URL,
    headers: Record<string, string>,
    signal: AbortSignal,
    content?: { method: string; body?: string },
  ): Promise<Record<string, string>>;
  /** The backend has refused the headers that `sign` gave. Returns whether signing again may give better ones. */
  refused?(headers: Record<string, string>): boolean;
  close?(): void;
}

/** One valid header with its name in lower case. `parameter` names it in the error. */
export function header(parameter: string, name: string, value: string): Record<string, string> {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
  } catch {
    throw invalidParameter(
      parameter.split(" or "),
      `${parameter} holds a character that an HTTP header cannot, such as a line break`,
    );
  }
  return { [name.toLowerCase()]: value };
}

export function httpAuth(values: Values<HttpAuthDeclaration>): HttpAuth {
  const { authModes = [], password = "", ca, unsafeSsl } = values;
  const need = (mode: string, name: Exclude<keyof typeof credentialParameters, "unsafeSsl">): string => {
    const value = values[name];
    if (value !== undefined) return value;
    throw missingParameter(
      [name, "authModes"],
      `authModes has ${mode}, which needs the TriggerAuthentication parameter "${name}"`,
    );
  };
  if (authModes.includes("bearer") && authModes.includes("basic")) {
    throw invalidParameter("authModes", "authModes may have bearer or basic, not both");
  }

  const headers: Record<string, string> = {};
  if (authModes.includes("custom")) {
    const [name, value] = [need("custom", "customAuthHeader"), need("custom", "customAuthValue")];
    Object.assign(headers, header("customAuthHeader or customAuthValue", name, value));
  }
  if (authModes.includes("bearer")) {
    Object.assign(headers, header("bearerToken", "authorization", `Bearer ${need("bearer", "bearerToken")}`));
  }
  if (authModes.includes("basic")) {
    headers.authorization = basicAuthorization(`${need("basic", "username")}:${password}`);
  }
  const identity = authModes.includes("tls") && { cert: need("tls", "cert"), key: need("tls", "key") };
  return { headers, tls: { ca, unsafeSsl: unsafeSsl && ca === undefined, ...identity } };
}
