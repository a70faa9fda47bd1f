// A service rations calls by credential. So when it tells one trigger to wait, all that use those credentials wait,
// whatever their type or namespace.
import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { MetricError } from "../../contract/index.js";
import { retryAfterMs, statusError } from "./answers.js";
import type { HttpResponse } from "./client.js";

const LONGEST_PAUSE_MS = 3_600_000;

/** A limit that does not say how long to wait. Its pause doubles for as long as it keeps coming back. */
export interface UntimedLimit {
  firstMs: number;
  longestMs: number;
}

/** GitHub asks for a minute, then longer, and may ban a client that goes on. */
const SECONDARY: UntimedLimit = { firstMs: 60_000, longestMs: LONGEST_PAUSE_MS };
/** Quotas such as Google's are counted by the minute. */
const QUOTA: UntimedLimit = { firstMs: 5_000, longestMs: 60_000 };

interface Pause {
  until: number;
  lengthMs: number;
  message: string;
}

const pauses = new LRUCache<string, Pause>({ max: 1_000 });

export class RateLimit {
  readonly #key: string;

  /** `credentials` is plain JSON. For `rationed`, see `HttpServer`. */
  constructor(
    credentials: unknown,
    private readonly rationed = false,
  ) {
    this.#key = createHash("sha256").update(JSON.stringify(credentials)).digest("base64");
  }

  /** Call before each request. */
  refuseDuringPause(): void {
    const pause = pauses.get(this.#key);
    const retryAfterMs = pause ? pause.until - Date.now() : 0;
    if (pause && retryAfterMs > 0) throw new MetricError("UNAVAILABLE", pause.message, { retryAfterMs });
  }

  /** Call with each answer. Throws at a limit that its status and headers would not explain. */
  note(url: URL, response: HttpResponse): void {
    const { status, headers, body } = response;
    const askedMs = this.#askedWait(response);
    if (askedMs !== undefined) {
      const near = `${url.host} asks for a pause, as its rate limit is near; poll less often`;
      this.#pause(askedMs, status < 400 ? near : statusError(url, status, undefined, headers).message);
    } else if (this.rationed && (status === 403 || status === 429)) {
      const isSecondary = /secondary rate limit|abuse detection/i.test(body);
      const name = isSecondary ? "secondary rate limit" : "rate limit";
      const message = `${url.host} answered ${status}; its ${name} is used up, so poll less often or ask for less`;
      if (isSecondary || status === 429) this.backOff(message, isSecondary ? SECONDARY : QUOTA);
    }
  }

  /** Call when the service refuses a call for its rate, and does not say for how long. */
  backOff(message: string, { firstMs, longestMs }: UntimedLimit): never {
    // Calls that were under way together meet the same limit, and must not each double the pause.
    this.refuseDuringPause();
    const last = pauses.get(this.#key);
    const lastMs = last && Date.now() - last.until < Math.max(last.lengthMs, 300_000) ? last.lengthMs : 0;
    const retryAfterMs = Math.min(Math.max(firstMs, 2 * lastMs), longestMs);
    this.#pause(retryAfterMs, message);
    throw new MetricError("UNAVAILABLE", message, { retryAfterMs });
  }

  #askedWait({ status, headers }: HttpResponse): number | undefined {
    if (status === 403 || status === 429) return retryAfterMs(headers);
    // Azure DevOps asks for a pause with answers that still succeed, before it begins to refuse.
    const mayAsk = this.rationed && (status < 400 || status === 503);
    return mayAsk && headers["retry-after"] ? retryAfterMs(headers) : undefined;
  }

  #pause(askedMs: number, message: string): void {
    const lengthMs = Math.min(askedMs, LONGEST_PAUSE_MS);
    const until = Date.now() + lengthMs;
    if (until > (pauses.get(this.#key)?.until ?? 0)) pauses.set(this.#key, { until, lengthMs, message });
  }
}
