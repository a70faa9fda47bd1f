import type { Resolver } from "node:dns/promises";
import type { LookupFunction } from "node:net";
import type { z } from "zod";
import type { Account } from "./account.js";

/**
 * Where a parameter may come from: the trigger's `metadata`, its TriggerAuthentication, or the workload's
 * variable that the metadata key `<name>FromEnv` names.
 */
export type Source = "metadata" | "auth" | "env";

export interface Parameter {
  /** Parses the trimmed text. An empty value arrives as `undefined`. */
  schema: z.ZodType<unknown, string | undefined>;
  doc: string;
  /** In lookup order. The default is metadata only. */
  from?: readonly Source[];
  aliases?: readonly string[];
  /** The value is removed from every message. */
  secret?: boolean;
  /** The host scales on these. Declare a target optional: an ExternalMetric needs none. */
  role?: "target" | "activation";
  /** The default in an ExternalMetric, where it differs from the one in KEDA's kinds. */
  externalMetricDefault?: string;
}

export type Declaration = Record<string, Parameter>;
export type Values<D extends Declaration> = { [Name in keyof D]: z.output<D[Name]["schema"]> };

export interface PodIdentity {
  provider: "aws" | "aws-eks" | "azure-workload" | "gcp";
  /** Also set by the host when the role comes from the workload's ServiceAccount. */
  roleArn?: string;
  externalID?: string;
  identityId?: string;
  identityTenantId?: string;
  identityAuthorityHost?: string;
}

export interface TriggerContext {
  namespace: string;
  /** The name of the ExternalMetric, ScaledObject or ScaledJob. */
  owner: string;
  /** KEDA's kinds take one value. An ExternalMetric takes many labelled series. */
  series: "one" | "many";
  /**
   * Whether the value should include the items that workers have taken and not finished. It is false only in a
   * ScaledJob whose strategy adds to its running Jobs. Follow it where the backend can tell and the manifest is silent.
   */
  wantsWorkInProgress: boolean;
  /** The metadata as written, except that each `<name>FromEnv` key holds its variable's value. */
  metadata: Readonly<Record<string, string>>;
  podIdentity?: PodIdentity;
  /** Call before planning to use the server's own cloud identity. Throws unless the operator allows it. */
  requirePodIdentity(): void;
  /** Call with every host name or address that the definition supplies. Throws if it is off limits. */
  requireHost(host: string): void;
}

/** What is known of a trigger without reading its backend. Its Secrets may be out of sight. */
export interface TriggerFacts<D extends Declaration = Declaration> {
  /** The parameters that parsed, with their defaults. */
  values: Partial<Values<D>>;
  /** As written. */
  metadata: Readonly<Record<string, string | undefined>>;
  /** Whether any source sets the parameter, even one whose value cannot be seen. A default does not count. */
  has: (parameter: string) => boolean;
  /** The provider that its TriggerAuthentication asks for. */
  podIdentity?: string;
  /** As in `TriggerContext`. The default is true. */
  wantsWorkInProgress?: boolean;
}

/** One way in which a scaler differs from KEDA's. Its page lists them all. */
export interface Difference<D extends Declaration = Declaration> {
  /** Says what happens here and what KEDA does. */
  text: string;
  remedy?: string;
  /** The parameter to point at. */
  parameter?: string;
  /** Whether a trigger meets it. Without this it is only on the page. */
  when?(facts: TriggerFacts<D>): unknown;
}

/** A trap in a valid trigger. */
export interface Caution<D extends Declaration = Declaration> extends Difference<D> {
  when(facts: TriggerFacts<D>): unknown;
  /** The default is a warning. What most triggers meet is a note, or people learn to ignore warnings. */
  severity?: "warning" | "note";
  /** It says that something which is set goes unused, such as a credential. Status shows these too. */
  ignored?: boolean;
}

// Taken from a method, so that a scaler with its own parameters still counts as a Scaler.
type CautionTexts<D extends Declaration> = { texts(values: Partial<Values<D>>): string[] }["texts"];

/**
 * Whether an item stays in the value while a worker has it. It is `unknown` where the value is not a count of
 * items, or is whatever the user's own query makes it.
 */
export type WorkInProgress = "included" | "omitted" | "unknown";

export interface Example {
  /** What it reads: a server (the default), the cluster through `list`, or nothing. */
  backend?: "network" | "cluster" | "none";
  metadata: Readonly<Record<string, string>>;
  auth?: Readonly<Record<string, string>>;
  env?: Readonly<Record<string, string>>;
}

/** Both parts are plain JSON, because the host compares them. */
export interface Prepared<Endpoint, Query> {
  /** Triggers with equal endpoints, credentials included, share a client. */
  endpoint: Endpoint;
  /** Triggers in one namespace with equal endpoints and queries share a reading. */
  query: Query;
  timeoutMs?: number;
  /** Overrides the scaler's `minIntervalMs` for this query. */
  minIntervalMs?: number;
  /** What the scaler's `listen` is to listen to for this trigger. */
  channel?: string;
}

export interface Sample {
  /** Finite. The host rounds it and clamps it. */
  value: number;
  labels?: Readonly<Record<string, string>>;
  /** Compared with the activation parameter in place of `value`. */
  activity?: number;
  /** The backend's own count of finished items, where it keeps one. It only grows, unless the backend resets it. */
  completed?: number;
  /** Where `value` has had to include the work in progress that it should omit: how many items surely wait. */
  surelyWaiting?: number;
  /** For a target wait: the unfinished items, if `value` is capped or is only a part of them. */
  backlog?: number;
  /** For a target wait: the `most` consumers that can work at once, and a number that their count must divide. */
  consumers?: { most: number; divides?: number };
  /** Only from a scaler with `backendNamesMetrics`. */
  metric?: { name: string; target: number };
}

export interface Measurement {
  samples: readonly Sample[];
  /** The backend had no value, and the definition asked for 0 in that case. */
  noData?: boolean;
  /** Why that 0 may be false. It then stands only while the workload sleeps, and otherwise this is the error. */
  doubt?: string;
  /**
   * The true value may be higher, so this one may scale out and wake, never in. `true` means that not everything
   * could be counted. A text names another cause, such as a stale replica, and is shown in status.
   */
  lowerBound?: boolean | string;
}

export interface Log {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export type DnsRecords = Pick<Resolver, "resolveSrv" | "resolveTxt">;

export interface ConnectContext {
  log: Log;
  /** Resolve names with this: it refuses the addresses that `requireHost` would. */
  lookup: LookupFunction;
  /** Asks the same name servers as `lookup` for other records, by their full name. */
  records: DnsRecords;
  /** Fires if `connect` has not settled by its deadline, or is no longer needed. Never after it has settled. */
  signal: AbortSignal;
  timeoutMs: number;
  /** Returns its argument. A login needs no special care. */
  whileLoggingIn?: <T>(login: Promise<T>) => Promise<T>;
}

export interface ListRequest {
  apiVersion: string;
  plural: string;
  labelSelector?: string;
  fieldSelector?: string;
}

/** What each request of a read needs. A `ReadContext` is one. */
export interface Reader {
  /** Fires at the deadline. The read must then reject and release what it holds. */
  signal: AbortSignal;
  account: Account;
}

export interface ReadContext extends Reader {
  timeoutMs: number;
  now(this: void): number;
  /** Lists objects in the definition's own namespace. Fails where there is no cluster. */
  list(request: ListRequest): AsyncIterable<unknown>;
  /**
   * A value that lasts from one read of this query to the next, such as the previous sample of a counter.
   * `create` runs on first use, and `release` when the query is dropped, before its client closes.
   * It is only a cache: a restart loses it, and each replica has its own.
   */
  remember<T>(name: string, create: () => T, release?: (value: T) => void | Promise<void>): T;
}

export interface SubscribeContext {
  signal: AbortSignal;
  onActive(): void;
}

export interface ListenContext {
  signal: AbortSignal;
  /** Call once listening has begun, and then for each notification. The host merges them, and reads again. */
  onChange(): void;
}

/** A scaler measures. Targets, activation, caching and retries belong to the host. */
export interface Scaler<
  D extends Declaration = Declaration,
  Endpoint = unknown,
  Query = unknown,
  Client = unknown,
> {
  type: string;
  parameters: D;
  /** The target when no target parameter is given. */
  defaultTarget?: number;
  /** Undeclared metadata keys go to the backend, so they are not typing mistakes. */
  passesMetadataOn?: boolean;
  /** Names and targets arrive with each sample, and not from the manifest. */
  backendNamesMetrics?: boolean;
  /** The most reads in flight per client. The default is 1,024; the limit in force starts at 64 and follows demand. */
  concurrency?: number;
  /** How long a read may take when the trigger sets no timeout, for a backend that needs longer than most. */
  defaultTimeoutMs?: number;
  /** The shortest time between two reads of one query, for a backend that charges for calls or rations them. */
  minIntervalMs?: number;

  /**
   * The HPA metric's name before the host prefixes and normalises it; `type` by default. It is also called
   * while credentials are missing, and returns `undefined` if it needs one of them.
   */
  metricName?(values: Partial<Values<D>>, trigger: Pick<TriggerContext, "namespace">): string | undefined;
  /** For a scaler with several target parameters, where the other values say which one counts. */
  target?(values: Partial<Values<D>>): number | undefined;
  /** A list, or a function that returns the texts of the warnings that apply. */
  cautions?: NoInfer<readonly Caution<D>[] | CautionTexts<D>>;
  differences?: NoInfer<readonly Difference<D>[]>;
  /** A ScaledJob and a target wait count by this. The default is `unknown`. It may be called without credentials. */
  workInProgress?(
    values: Partial<Values<D>>,
    trigger: Pick<TriggerContext, "wantsWorkInProgress">,
  ): WorkInProgress;
  /** Whether its samples have `completed`, so that a target wait needs no other counter. It may be called without credentials. */
  countsFinished?(values: Partial<Values<D>>): boolean;
  /** A shorter form of `workInProgress`: true is `omitted`. */
  omitsWorkInProgress?(values: Partial<Values<D>>): boolean;
  /** KEDA's parameters that this scaler lacks, each with what to do instead. A trigger that sets one is refused. */
  unsupported?: Readonly<Record<string, string>>;
  /** Valid triggers for a server at 127.0.0.1:`port`, with `secret` as the password or token. For the conformance suite. */
  examples?(target: { port: number; secret: string }): readonly Example[];
  /** Pure. Throws `invalidParameter` or one of its kin for parameters that do not fit together. */
  prepare(values: Values<D>, trigger: TriggerContext): Prepared<Endpoint, Query>;

  /** Loads the library and builds a client that dials on first read and redials by itself. */
  connect(endpoint: Endpoint, context: ConnectContext): Client | Promise<Client>;
  read(client: Client, query: Query, context: ReadContext): Promise<Measurement>;
  /** Reports activity between polls, and settles when the stream ends. The host reconnects. */
  subscribe?(client: Client, query: Query, context: SubscribeContext): Promise<void>;
  /** Like `subscribe`, for a backend that only says when a value may have changed. */
  listen?(client: Client, channel: string, context: ListenContext): Promise<void>;
  /**
   * Gives the client an endpoint that differs only in a renewed credential, and returns whether it took it.
   * Otherwise the host connects anew, and keeps the readings.
   */
  renew?(client: Client, endpoint: Endpoint): boolean;
  close(client: Client): void | Promise<void>;
}

export function defineScaler<const D extends Declaration, Endpoint, Query, Client>(
  scaler: Scaler<D, Endpoint, Query, Client>,
): Scaler<D, Endpoint, Query, Client> {
  return scaler;
}
