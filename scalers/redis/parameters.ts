// What all six Redis triggers declare: where the servers are, and how to log in.
import {
  type Address,
  brokerTlsParameters,
  type Caution,
  chooseTls,
  conflictingParameters,
  flag,
  formatAddress,
  integer,
  invalidParameter,
  list,
  missingParameter,
  parseAddress,
  text,
  type TriggerContext,
  type Values,
} from "../kit/index.js";
import { withoutBrackets } from "../kit/net/address.js";
import type { Login } from "./connection.js";

export const serverParameters = {
  address: {
    schema: list().optional(),
    from: ["metadata", "auth", "env"],
    aliases: ["addresses"],
    doc: "`host:port`. Of several, the first is read, unless they are sentinels or a cluster's nodes.",
  },
  host: {
    schema: list().optional(),
    from: ["metadata", "env", "auth"],
    aliases: ["hosts"],
    doc: "With `port`, in place of `address`.",
  },
  port: {
    schema: list().optional(),
    from: ["metadata", "env", "auth"],
    aliases: ["ports"],
    doc: "One for each host.",
  },
  databaseIndex: { schema: integer().default(0), doc: "The database's number." },
  username: { schema: text().optional(), from: ["metadata", "env", "auth"], doc: "An ACL user." },
  password: {
    schema: text().optional(),
    from: ["metadata", "env", "auth"],
    secret: true,
    doc: "The password.",
  },
  enableTLS: { schema: flag().optional(), doc: "Use TLS. Set this or `tls`, not both." },
  ...brokerTlsParameters,
  cert: { ...brokerTlsParameters.cert, aliases: ["Cert"] },
} as const;

export const sentinelParameters = {
  sentinelMaster: {
    schema: text(),
    from: ["metadata", "auth", "env"],
    doc: "The name by which the sentinels know the master.",
  },
  sentinelUsername: {
    schema: text().optional(),
    from: ["metadata", "auth", "env"],
    doc: "An ACL user of the sentinels.",
  },
  sentinelPassword: {
    schema: text().optional(),
    from: ["metadata", "auth", "env"],
    secret: true,
    doc: "The sentinels' password.",
  },
} as const;

export type ServerValues = Values<typeof serverParameters> & Partial<Values<typeof sentinelParameters>>;

export const serverCautions = [
  ["username", "password"],
  ["sentinelUsername", "sentinelPassword"],
].map(([user = "", password = ""]): Caution => ({
  text: `${user} is set and is not sent, because there is no ${password}`,
  parameter: user,
  ignored: true,
  when: ({ has }) => has(user) && !has(password),
}));

/** `most` leaves out the addresses that will not be read, so that a mistake in one of those does no harm. */
export function addressesOf(values: ServerValues, trigger: TriggerContext, most: number): Address[] {
  const { address = [], host = [], port = [] } = values;
  const paired = host.length === port.length ? host : [];
  const joined = paired.map((name, at) =>
    formatAddress({ host: withoutBrackets(name), port: Number(port[at]) }),
  );
  if (address.length + joined.length === 0)
    throw missingParameter(
      ["address", "host", "port"],
      "set address, or host and port with one port for each host",
    );
  return [...address, ...joined].slice(0, most).map((written, at) => {
    const found = parseAddress(written);
    if (!found) {
      throw invalidParameter(
        at < address.length ? "address" : ["host", "port"],
        "the address must be host:port, such as redis.shop.svc:6379, with no redis:// before it",
      );
    }
    trigger.requireHost(found.host);
    return found;
  });
}

export function loginOf(values: ServerValues): Login {
  const { enableTLS, tls, databaseIndex: database, username, password } = values;
  if (enableTLS !== undefined && tls !== undefined)
    throw conflictingParameters(["enableTLS", "tls"], "set enableTLS or tls, not both");
  if (database < 0) throw invalidParameter("databaseIndex", "databaseIndex must not be negative");
  return {
    database,
    username,
    password,
    tls: chooseTls(values, enableTLS === undefined ? undefined : { parameter: "enableTLS", on: enableTLS }),
  };
}
