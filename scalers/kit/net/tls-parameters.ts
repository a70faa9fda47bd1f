// The TLS parameters that KEDA gives RabbitMQ, Redis and most other servers.
import {
  type Declaration,
  type Difference,
  flag,
  invalidParameter,
  missingParameter,
  oneOf,
  text,
  type Values,
} from "../../contract/index.js";
import type { TlsSettings } from "./tls.js";

export const brokerTlsParameters = {
  tls: {
    schema: oneOf(["enable", "disable"]).optional(),
    from: ["auth"],
    doc: "`enable` requires TLS. So does `ca` or `cert`.",
  },
  ca: { schema: text().optional(), from: ["auth"], doc: "PEM certificates to trust beside the system's." },
  cert: { schema: text().optional(), from: ["auth"], doc: "A PEM client certificate." },
  key: { schema: text().optional(), from: ["auth"], secret: true, doc: "That certificate's PEM key." },
  keyPassword: { schema: text().optional(), from: ["auth"], secret: true, doc: "Decrypts `key`." },
  unsafeSsl: { schema: flag().default(false), doc: "Do not verify the server's certificate." },
} as const satisfies Declaration;

type TlsValues = Partial<Values<typeof brokerTlsParameters>>;

export function brokerTls(values: TlsValues): TlsSettings {
  const { ca, cert, key, keyPassword, unsafeSsl = false } = values;
  if ((cert === undefined) !== (key === undefined))
    throw missingParameter(["cert", "key"], "cert and key must be set together");
  return { ca, cert, key, keyPassword, unsafeSsl };
}

/** What a manifest says about encryption, and with which parameter. `on` is undefined if it says nothing. */
export interface TlsSwitch {
  parameter: string;
  on: boolean | undefined;
}

const tlsSwitch = ({ tls }: TlsValues): TlsSwitch => ({ parameter: "tls", on: tls && tls === "enable" });

/**
 * The settings for an encrypted connection, or `undefined` for clear text. Whoever gives a certificate means to
 * encrypt, so it turns TLS on, and is refused where the manifest also turns TLS off.
 */
export function chooseTls(values: TlsValues, { parameter, on } = tlsSwitch(values)): TlsSettings | undefined {
  const certificate = (["ca", "cert", "key"] as const).find((name) => values[name] !== undefined);
  if (certificate && on === false) {
    throw invalidParameter(
      [parameter, certificate],
      `${certificate} is set, but ${parameter} asks for a connection without TLS`,
      `turn TLS on in ${parameter}, or remove ${certificate}`,
    );
  }
  return on || certificate ? brokerTls(values) : undefined;
}

/** For a scaler that calls `chooseTls`. */
export const impliedTlsDifference: Difference = {
  text: "ca or cert turns TLS on, where KEDA ignores them and connects in clear text unless TLS is asked for",
  when: ({ has }) => (has("ca") || has("cert")) && !has("tls") && !has("enableTLS"),
};
