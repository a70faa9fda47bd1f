// A cluster has one external metrics APIService, so queries for names that are not defined here can be
// passed on to the adapter that had it before.
import { accessSync, constants } from "node:fs";
import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { z } from "zod";
import type { Account } from "../../scalers/contract/index.js";
import { keepAliveAgent } from "../../scalers/kit/http/agent.js";
import { readBounded } from "../../scalers/kit/http/client.js";
import { jsonOrNothing } from "../../scalers/kit/oauth.js";
import type { SharedLimits } from "../readings/read-attempt.js";
import type { GetMetricRequest } from "../readings/service.js";
import { pathOf } from "../resources/kinds.js";
import { EXTERNAL_API } from "../resources/metrics-apis.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { version } from "../version.js";
import { PLAIN_JSON } from "./content.js";
import { ForwardLimits } from "./forward-limits.js";
import { StatusError } from "./status.js";
import { UsageError } from "../base/usage-error.js";

/** Marks a query that has been forwarded, and so is never forwarded again. */
export const HOP_HEADER = "plimsoll-forwarded";

export interface ForwardFlags {
  forwardTo?: string;
  /** The only authority that is trusted for the adapter's certificate. */
  forwardCaFile?: string;
  /** The name on that certificate, when it is not the URL's host. */
  forwardServerName?: string;
  forwardTokenFile?: string;
  forwardClientCertFile?: string;
  forwardClientKeyFile?: string;
  forwardTimeout: number;
}

const credentialFiles = (flags: ForwardFlags): (string | undefined)[] => [
  flags.forwardCaFile,
  flags.forwardClientCertFile,
  flags.forwardClientKeyFile,
  flags.forwardTokenFile,
];

const valueList = z.looseObject({
  kind: z.literal(EXTERNAL_API.listKind),
  items: z.array(z.unknown()).nullable(),
});
const failure = z.object({ kind: z.literal("Status"), message: z.string(), reason: z.string().optional() });

export class Forwarder {
  readonly #url: URL;
  // It pools connections by their TLS options, so rotated files get new ones.
  readonly #agent = keepAliveAgent(https.Agent);
  readonly #limits: ForwardLimits;

  /** Throws on settings that can never work. */
  constructor(
    private readonly flags: ForwardFlags,
    telemetry: Telemetry,
    /** The adapter's answers take memory and CPU as a backend's do. */
    private readonly shared: Pick<SharedLimits, "budget" | "turns">,
  ) {
    const parsed = URL.parse(flags.forwardTo ?? "");
    if (parsed?.protocol !== "https:" || parsed.username || parsed.password || parsed.search) {
      throw new UsageError("the address to forward to must be an https:// URL with no user name or query");
    }
    if (!flags.forwardCaFile)
      throw new UsageError("--forward-to needs --forward-ca-file, to verify the other adapter");
    if (!flags.forwardClientCertFile !== !flags.forwardClientKeyFile)
      throw new UsageError("forwarding needs both a client certificate and its key");
    for (const file of credentialFiles(flags)) if (file) accessSync(file, constants.R_OK);
    this.#url = parsed;
    const subject = `Plimsoll does not define this metric, and the adapter at ${parsed.host}`;
    this.#limits = new ForwardLimits(subject, flags.forwardTimeout, telemetry);
  }

  /** Resolves to the adapter's value list, or rejects with a StatusError. It never sees the caller's headers. */
  forward(query: GetMetricRequest): Promise<object> {
    const { namespace } = query;
    const { budget, turns } = this.shared;
    return this.#limits.run(namespace, async (signal, giveUp) => {
      const holding = { namespace, revoke: giveUp };
      const charge = (bytes: number): void => budget.charge(holding, bytes);
      try {
        return await this.#exchange(query, signal, { charge, takeTurn: () => turns.take(namespace, signal) });
      } finally {
        budget.release(holding);
      }
    });
  }

  close(): void {
    this.#agent.destroy();
  }

  async #exchange(
    { namespace, name, selector }: GetMetricRequest,
    signal: AbortSignal,
    account: Account,
  ): Promise<object> {
    const path = pathOf({ apiVersion: EXTERNAL_API.apiVersion, plural: name }, namespace);
    const url = new URL(this.#url.pathname.replace(/\/+$/, "") + path, this.#url);
    if (selector.text) url.searchParams.set("labelSelector", selector.text);
    const response = await this.#get(url, { ...(await this.#credentials()), agent: this.#agent, signal });
    return this.#interpret(response.statusCode ?? 0, await readBounded(response, account));
  }

  /** Read for each query, because all of these rotate. */
  async #credentials(): Promise<https.RequestOptions> {
    const { forwardServerName: servername } = this.flags;
    // As Buffers: an empty string for `ca` would mean the system's authorities.
    const [ca, cert, key, token] = await Promise.all(
      credentialFiles(this.flags).map(async (file) => (file ? readFile(file) : undefined)),
    );
    const headers = {
      accept: PLAIN_JSON,
      "user-agent": `plimsoll/${version}`,
      [HOP_HEADER]: "1",
      ...(token && { authorization: `Bearer ${token.toString().trim()}` }),
    };
    return {
      ca,
      cert,
      key,
      headers,
      rejectUnauthorized: true,
      allowPartialTrustChain: true,
      ...(servername && { servername }),
    };
  }

  #get(url: URL, options: https.RequestOptions): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const request = https.get(url, options, (response) => {
        request.off("error", retryIfStale);
        resolve(response);
      });
      // The adapter may close an idle connection just as it is reused.
      const retryIfStale = ({ code }: NodeJS.ErrnoException): void => {
        if (request.reusedSocket && code === "ECONNRESET") resolve(this.#get(url, options));
      };
      request.on("error", retryIfStale).on("error", reject);
    });
  }

  #interpret(code: number, body: string): object {
    // Passed through, these would tell the caller that its own credential is at fault.
    if (code === 401 || code === 403) {
      const remedy = code === 401 ? "check its token or certificate" : "let it list this metric";
      throw this.#limits.error(
        500,
        `refused Plimsoll's own credential, not the caller's (${code}); ${remedy}`,
      );
    }
    if (code >= 300 && code < 400) throw this.#limits.error(500, "sent a redirect; give its final address");
    const answer = jsonOrNothing(body);
    if (code === 200) {
      const { data } = valueList.safeParse(answer);
      if (data) return data;
      throw this.#limits.error(500, `did not answer with an ${EXTERNAL_API.listKind}; check its address`);
    }
    const { data: status } = failure.safeParse(answer);
    if (status && code >= 400 && code < 600) throw new StatusError(code, status.message, status.reason);
    throw this.#limits.error(code >= 500 || code === 429 ? 503 : 500, `answered ${code} without a Status`);
  }
}
