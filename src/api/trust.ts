// Whom the cluster trusts to say who a caller is, from the ConfigMap that kube-apiserver publishes.
import { X509Certificate } from "node:crypto";
import { type Log, messageOf } from "../../scalers/contract/index.js";
import type { Cluster } from "../kube/cluster.js";
import type { ListWatch } from "../kube/list-watch.js";
import { CONFIG_MAP } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";

const NAMESPACE = "kube-system";
const NAME = "extension-apiserver-authentication";
const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

export interface ProxyTrust {
  authorities: readonly X509Certificate[];
  /** Empty admits any name. */
  allowedNames: readonly string[];
  /** These four are in lower case. */
  userHeaders: readonly string[];
  uidHeaders: readonly string[];
  groupHeaders: readonly string[];
  extraPrefixes: readonly string[];
}

/** Replaced whole on each change, so that its identity serves as its version. */
export interface Trust {
  proxy?: ProxyTrust;
  clientAuthorities?: readonly X509Certificate[];
}

type Data = Readonly<Record<string, string>>;

function field<T>(data: Data, key: string, parse: (text: string) => T): T {
  try {
    return parse(data[key] ?? "");
  } catch (error) {
    throw new Error(`${key}: ${messageOf(error)}`, { cause: error });
  }
}

function parseBundle(text: string): X509Certificate[] {
  const blocks = text.match(PEM_CERTIFICATE);
  if (!blocks) throw new Error("no certificate");
  return blocks.map((pem) => new X509Certificate(pem));
}

function parseNames(text: string): string[] {
  const names: unknown = JSON.parse(text || "null") ?? [];
  if (Array.isArray(names) && names.every((name) => typeof name === "string")) return names;
  throw new Error("not a JSON array of strings");
}

/** All or nothing: a new CA with unreadable names must not admit every name. */
function parseProxy(data: Data): ProxyTrust {
  const headers = (key: string): string[] =>
    field(data, `requestheader-${key}`, parseNames).map((name) => name.trim().toLowerCase());
  return {
    authorities: field(data, "requestheader-client-ca-file", parseBundle),
    allowedNames: field(data, "requestheader-allowed-names", parseNames),
    userHeaders: headers("username-headers"),
    uidHeaders: headers("uid-headers"),
    groupHeaders: headers("group-headers"),
    extraPrefixes: headers("extra-headers-prefix"),
  };
}

export class TrustWatch {
  /** Stays as it is when the ConfigMap is deleted or out of reach. */
  current: Trust | undefined;
  readonly #watch: ListWatch<Data>;

  constructor(
    cluster: Cluster,
    private readonly log: Log,
  ) {
    this.#watch = cluster.watch<Data>(
      { kind: CONFIG_MAP, namespace: NAMESPACE, fieldSelector: `metadata.name=${NAME}` },
      {
        project: ({ data = {} }: KubeObject & { data?: Data }) => data,
        onList: ([data]) => data && this.#load(data),
        onEvent: (data, deleted) => deleted || this.#load(data),
      },
    );
  }

  get failing(): boolean {
    return this.#watch.problem !== undefined;
  }

  /** Why nothing has loaded yet. */
  get problem(): string | undefined {
    if (this.current) return undefined;
    const { problem, synced } = this.#watch;
    const waiting = `waiting for ConfigMap ${NAMESPACE}/${NAME}`;
    if (problem?.kind === "forbidden") {
      return `${waiting}: bind Plimsoll's ServiceAccount to the Role ${NAMESPACE}/${NAME}-reader`;
    }
    if (problem) return `${waiting}: ${problem.message}`;
    return synced ? `${waiting}: it does not exist; enable kube-apiserver's aggregation layer` : waiting;
  }

  #load(data: Data): void {
    const attempt = <T>(parse: () => T): T | undefined => {
      try {
        return parse();
      } catch (error) {
        const fields = { configMap: `${NAMESPACE}/${NAME}`, cause: messageOf(error) };
        this.log.warn(fields, "ignoring an unusable authentication setting; any earlier one stays in force");
        return undefined;
      }
    };
    this.current = {
      proxy: attempt(() => parseProxy(data)) ?? this.current?.proxy,
      clientAuthorities:
        attempt(() => field(data, "client-ca-file", parseBundle)) ?? this.current?.clientAuthorities,
    };
  }
}
