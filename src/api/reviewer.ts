// Puts questions about callers to the API server, and keeps track of whether it is answering them.
import { Counter } from "prom-client";
import { messageOf } from "../../scalers/contract/index.js";
import type { Cluster } from "../kube/cluster.js";
import { ApiError, hasStatus, isTransient } from "../kube/errors.js";
import { type Kind, pathOf, SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW } from "../resources/kinds.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { type Identity, identify, type UserInfo } from "./identity.js";
import { StatusError } from "./status.js";

const TIMEOUT_MS = 5_000;

interface ReviewStatus {
  authenticated?: boolean;
  user?: UserInfo;
  allowed?: boolean;
}

/** A review resolves to `undefined` for "no", and rejects with a StatusError when there is no verdict. */
export class Reviewer {
  readonly #reviews: Counter<"kind" | "result">;
  #unanswered = 0;
  #quietSince = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly telemetry: Telemetry,
  ) {
    this.#reviews = new Counter({
      name: "plimsoll_access_reviews_total",
      help: "Reviews of callers: allowed, denied, failed, shed past a limit, or replaced by an earlier allow (grace).",
      labelNames: ["kind", "result"],
      registers: [telemetry.registry],
    });
  }

  /** How long reviews have been waiting with none of them answered. */
  get silenceMs(): number {
    return this.#unanswered === 0 ? 0 : this.telemetry.clock.monotonic() - this.#quietSince;
  }

  count(kind: string, result: "allowed" | "denied" | "failed" | "shed" | "grace"): void {
    this.#reviews.inc({ kind, result });
  }

  authenticate(token: string): Promise<Identity | undefined> {
    return this.#review(TOKEN_REVIEW, { token }, ({ authenticated, user }) =>
      authenticated === true && user?.username ? identify(user) : undefined,
    );
  }

  authorize({ subject }: Identity, attributes: object): Promise<true | undefined> {
    const spec = { ...subject, ...attributes };
    return this.#review(SUBJECT_ACCESS_REVIEW, spec, ({ allowed }) => allowed === true || undefined);
  }

  async #review<T>(kind: Kind, spec: object, grantOf: (status: ReviewStatus) => T): Promise<T> {
    const { clock, log } = this.telemetry;
    if (this.#unanswered++ === 0) this.#quietSince = clock.monotonic();
    try {
      const { status = {} } = await this.#post(kind, spec);
      this.#quietSince = clock.monotonic();
      const grant = grantOf(status);
      this.count(kind.kind, grant ? "allowed" : "denied");
      return grant;
    } catch (error) {
      this.count(kind.kind, "failed");
      const cause = hasStatus(error, 403)
        ? "bind Plimsoll's ServiceAccount to the ClusterRole system:auth-delegator"
        : messageOf(error);
      if (!this.cluster.stopped.aborted) log.warn({ kind: kind.kind, cause }, "cannot review a caller");
      throw new StatusError(isTransient(error) ? 503 : 500, `Plimsoll's ${kind.kind} failed: ${cause}`);
    } finally {
      this.#unanswered--;
    }
  }

  #post(kind: Kind, spec: object): Promise<{ status?: ReviewStatus }> {
    const body = { apiVersion: kind.apiVersion, kind: kind.kind, spec };
    const options = { body, timeoutMs: TIMEOUT_MS, signal: this.cluster.stopped };
    const post = (): Promise<object> => this.cluster.client.request("POST", pathOf(kind), options);
    // A kept connection may have closed unnoticed, and a review changes nothing, so it is safe to repeat.
    return post().catch((error: unknown) => {
      if (error instanceof ApiError && error.reason === "Unreachable") return post();
      throw error;
    });
  }
}
