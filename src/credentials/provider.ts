// What a source of credentials implements, and what it may use.
import type { LookupFunction } from "node:net";
import type { TriggerContext } from "../../scalers/contract/index.js";
import { problem } from "../../scalers/contract/problem.js";
import { type Refusal, refusal } from "../../scalers/contract/refusals.js";
import type { Grant } from "../../scalers/kit/token-cache.js";
import type { AuthenticationSpec } from "../resources/trigger-authentication.js";
import type { PodSpec } from "../resources/workload.js";
import type { Fetch } from "../sources/source.js";

/** What the operator decides with flags. */
export interface CredentialPolicy {
  /** Where a ClusterTriggerAuthentication's Secrets are. */
  clusterObjectNamespace: string;
  /** The Vault servers that may receive Plimsoll's own token. */
  vaultAddresses?: readonly string[];
  /** The only folder whose files a TriggerAuthentication may name. */
  fileFolder?: string;
  /** Secrets are read in `clusterObjectNamespace` only. */
  restrictSecretAccess?: boolean;
}

/** The definition that credentials are gathered for. */
export interface CredentialScope extends CredentialPolicy {
  fetch: Fetch;
  /** Only a server has it. Without it no store is called, no token minted and no file read. */
  keep?: (secret: StoredSecret) => Promise<KeptSecret>;
  namespace: string;
  permissions: { podIdentity: boolean; linkLocal: boolean };
  /** The pod template of the definition's workload. Rejects if it has none. */
  podSpec(): Promise<PodSpec>;
  envSourceContainerName?: string;
}

export interface ProviderContext extends Pick<TriggerContext, "requireHost" | "requirePodIdentity"> {
  scope: CredentialScope;
  /** Where the Secrets are that the TriggerAuthentication names. */
  namespace: string;
  isClusterWide: boolean;
}

/**
 * One source of a TriggerAuthentication, such as `secretTargetRef` or `hashiCorpVault`. It reads only objects of the
 * cluster, so `check` calls it too. Anything else is a `StoredSecret`.
 */
export type Provider<Field extends keyof AuthenticationSpec> = (
  spec: NonNullable<AuthenticationSpec[Field]>,
  context: ProviderContext,
) => Supply[] | Promise<Supply[]>;

/** `missing` says which key or variable is not there. */
export type Found = { value: string; missing?: undefined } | { value?: undefined; missing: string };

export type Supply =
  | ({ parameter: string; warning?: string } & Found)
  | { parameter: string; secret: StoredSecret; key: string };

/** With the time that a call may take, a changed value is in use within a minute. */
export const CHECK_AGAIN_MS = 30_000;

/** Something that no watch reports changes to. */
export interface StoredSecret {
  /** Names it in messages. */
  name: string;
  /** Plain JSON, logins included. Secrets with equal ids share one call. */
  id: unknown;
  /** The result says when to read it again. By default that is soon, in case it has changed. */
  read(call: StoreCall): Promise<Grant<SecretContent>>;
}

export interface SecretContent {
  keys: Readonly<Record<string, string>>;
  /** Each read issues a new one that stands for the same identity, as with a token or a certificate. */
  issued?: boolean;
}

export interface Renewal {
  /** What was issued first. Clients and readings are named after it, so that they outlast it. */
  first: Readonly<Record<string, string>>;
  /** When the latest was issued, on the monotonic clock. */
  at: number;
}

export interface KeptSecret extends SecretContent {
  /** Only for what is issued. */
  renewal?: Renewal;
  /** Set while its store is down. */
  warning?: string;
}

export interface StoreCall {
  signal: AbortSignal;
  lookup: LookupFunction;
  now: () => number;
  /** What `create` returned for an equal id, so that a store's secrets share their login. */
  shared<T extends object>(id: unknown, create: () => T): T;
  serviceAccountToken(namespace: string, name: string): Promise<Grant<string>>;
}

/** The TriggerAuthentication is right, and only the operator can let it run. */
export const needsFlag = (message: string, remedy?: string): Refusal =>
  refusal(problem("permission", [], message, { remedy }));
