// Delegated authentication and authorization: the cluster says who a caller is and what it may read.
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import type { Cluster } from "../kube/cluster.js";
import { METRICS_GROUP, METRICS_VERSION, SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW } from "../resources/kinds.js";
import type { Clock } from "../base/clock.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { ANONYMOUS, type Identity, identityFromHeaders } from "./identity.js";
import { Peer } from "./peer.js";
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
export type Target = { namespace: string; name: string } | { path: string };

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
      key: identity.key + ("path" in target ? target.path : `${target.namespace}/${target.name}`),
      caller: tenantOf(identity.subject.user),
      review: () => this.#reviewer.authorize(identity, attributesOf(target)),
    };
  }
}

/** Whoever owns a namespace can make any number of ServiceAccounts in it, so they share one quota. */
const tenantOf = (user: string): string =>
  user.startsWith("system:serviceaccount:") ? user.slice(0, user.lastIndexOf(":")) : user;

/** The selector is left out: permission for every series covers any part of them, and one verdict serves all. */
function attributesOf(target: Target): object {
  if ("path" in target) return { nonResourceAttributes: { verb: "get", path: target.path } };
  const { namespace, name: resource } = target;
  // The path names a collection, so the verb is `list`, although discovery says `get`.
  return {
    resourceAttributes: { verb: "list", group: METRICS_GROUP, version: METRICS_VERSION, namespace, resource },
  };
}

const unauthorizedMessage = (hadToken: boolean): string =>
  hadToken
    ? "the cluster does not accept this bearer token"
    : "the client certificate is neither a user's under the cluster's CA nor the front proxy's with a user named";

function forbiddenMessage({ subject }: Identity, target: Target): string {
  const action =
    "path" in target
      ? `get path "${target.path}"`
      : `list resource ${JSON.stringify(target.name)} in API group "${METRICS_GROUP}" in the namespace "${target.namespace}"`;
  return `User ${JSON.stringify(subject.user)} cannot ${action}`;
}
