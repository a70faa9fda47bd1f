// Delegated authentication and authorization: the cluster says who a caller is and what it may read.
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import type { Cluster } from "../kube/cluster.js";
import { SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW } from "../resources/kinds.js";
import type { Clock } from "../base/clock.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { ANONYMOUS, type Identity, identityFromHeaders } from "./identity.js";
import { Peer } from "./peer.js";
import type { ResourceAttributes } from "./queries.js";
import { Reviewer } from "./reviewer.js";
import { StatusError } from "./status.js";
import { type Trust, TrustWatch } from "./trust.js";
import { type Question, Verdicts } from "./verdicts.js";

export const DEFAULT_OUTAGE_GRACE_MS = 5 * 60_000;

export interface AccessOptions {
  cluster: Cluster;
  telemetry: Telemetry;
  /** How long after its review an allow stays good while the API server gives no verdicts. */
  outageGraceMs?: number;
}

/** A metric, or a document such as discovery. */
export type Target = ResourceAttributes | { path: string };

export interface Admission {
  /** Says that the target exists, so that this caller's verdicts are worth protecting and renewing. */
  keep(): void;
}

export class Access {
  readonly #clock: Clock;
  readonly #stopped: AbortSignal;
  readonly #trust: TrustWatch;
  readonly #reviewer: Reviewer;
  readonly #tokens: Verdicts<Identity>;
  readonly #permissions: Verdicts<true>;
  readonly #peers = new WeakMap<Socket, Peer>();
  readonly #readers = new WeakSet<Peer>();

  constructor({ cluster, telemetry, outageGraceMs = DEFAULT_OUTAGE_GRACE_MS }: AccessOptions) {
    this.#clock = telemetry.clock;
    this.#stopped = cluster.stopped;
    this.#trust = new TrustWatch(cluster, telemetry.log);
    this.#reviewer = new Reviewer(cluster, telemetry);
    // At start and after an outage, the watch may reach the API server before the heartbeat does.
    const isOutage = (): boolean => !cluster.reachable && this.#trust.failing;
    const shared = { clock: this.#clock, reviewer: this.#reviewer, outageGraceMs, isOutage };
    this.#tokens = new Verdicts({ ...shared, kind: TOKEN_REVIEW.kind });
    this.#permissions = new Verdicts({ ...shared, kind: SUBJECT_ACCESS_REVIEW.kind });
    cluster.stopped.addEventListener("abort", () => this.#permissions.cancelRenewals());
  }

  /** The authentication ConfigMap has loaded once. No later outage changes that. */
  get ready(): boolean {
    return this.#trust.current !== undefined;
  }

  get problem(): string | undefined {
    return this.#trust.problem;
  }

  /** Whether the connection is the API server's, or has been allowed a metric. Any pod's token may read discovery. */
  knows(socket: Socket): boolean {
    const trust = this.#trust.current;
    const peer = this.#peerOf(socket);
    if (this.#readers.has(peer)) return true;
    return !!trust && peer.hasCertificate && !!peer.standing(trust, this.#clock.now()).proxy;
  }

  /** Rejects with a StatusError. */
  async admit(request: IncomingMessage, target: Target): Promise<Admission> {
    const trust = this.#trust.current;
    if (!trust) throw new StatusError(503, `Plimsoll is not ready: ${this.problem}`);
    const peer = this.#peerOf(request.socket);
    let identity = peer.hasCertificate ? this.#certifiedIdentity(request, peer, trust) : undefined;
    const token = identity ? undefined : this.#tokenQuestion(request, peer);
    if (token) identity = this.#tokens.fresh(token.key) ?? (await this.#tokens.get(token));
    else if (!peer.hasCertificate) identity = ANONYMOUS;
    if (!identity) throw new StatusError(401, unauthorizedMessage(token !== undefined));

    const privileged = identity.subject.groups.includes("system:masters");
    const permission = privileged ? undefined : this.#permissionQuestion(identity, target);
    if (
      permission &&
      !this.#permissions.fresh(permission.key) &&
      !(await this.#permissions.get(permission))
    ) {
      throw new StatusError(403, forbiddenMessage(identity, target));
    }
    if (!("path" in target)) this.#readers.add(peer);
    return {
      keep: () => {
        if (token) this.#tokens.keep(token.key);
        if (!permission || this.#stopped.aborted) return;
        this.#permissions.keep(permission.key);
        this.#permissions.renewLater(permission);
      },
    };
  }

  #peerOf(socket: Socket): Peer {
    let peer = this.#peers.get(socket);
    if (!peer) this.#peers.set(socket, (peer = new Peer(socket as TLSSocket)));
    return peer;
  }

  #certifiedIdentity(request: IncomingMessage, peer: Peer, trust: Trust): Identity | undefined {
    const { proxy, identity } = peer.standing(trust, this.#clock.now());
    return (proxy && identityFromHeaders(request, proxy)) ?? identity;
  }

  #tokenQuestion({ headers, socket }: IncomingMessage, peer: Peer): Question<Identity> | undefined {
    const { authorization = "" } = headers;
    if (!/^bearer \S/i.test(authorization)) return undefined;
    const token = authorization.slice("bearer ".length);
    return {
      key: peer.digestOf(token),
      caller: socket.remoteAddress ?? "",
      review: () => this.#reviewer.authenticate(token),
    };
  }

  #permissionQuestion(identity: Identity, target: Target): Question<true> {
    return {
      key: identity.key + keyOf(target),
      caller: tenantOf(identity.subject.user),
      review: () => this.#reviewer.authorize(identity, attributesOf(target)),
    };
  }
}

/** Whoever owns a namespace can make any number of ServiceAccounts in it, so they share one quota. */
const tenantOf = (user: string): string =>
  user.startsWith("system:serviceaccount:") ? user.slice(0, user.lastIndexOf(":")) : user;

/** Only a custom metric has a name, and no part holds a slash, so two targets never share a key. */
function keyOf(target: Target): string {
  if ("path" in target) return target.path;
  const { version, namespace, resource, name, subresource = "" } = target;
  return name === undefined
    ? `${namespace}/${resource}`
    : `${version}/${namespace}/${resource}/${name}/${subresource}`;
}

/** The selector is left out: permission for every series covers any part of them, and one verdict serves all. */
const attributesOf = (target: Target): object =>
  "path" in target ? { nonResourceAttributes: { verb: "get", ...target } } : { resourceAttributes: target };

const unauthorizedMessage = (hadToken: boolean): string =>
  hadToken
    ? "the cluster does not accept this bearer token"
    : "the client certificate is neither a user's under the cluster's CA nor the front proxy's with a user named";

function forbiddenMessage({ subject }: Identity, target: Target): string {
  const user = `User ${JSON.stringify(subject.user)}`;
  if ("path" in target) return `${user} cannot get path "${target.path}"`;
  const { verb, group, namespace, resource, subresource } = target;
  const what = JSON.stringify(subresource ? `${resource}/${subresource}` : resource);
  const scope = namespace ? `in the namespace "${namespace}"` : "at the cluster scope";
  return `${user} cannot ${verb} resource ${what} in API group "${group}" ${scope}`;
}
