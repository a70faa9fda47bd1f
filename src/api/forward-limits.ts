// What every forwarded query shares, whoever answers it: a deadline, a bound on how many wait, and a count.
import { Counter } from "prom-client";
import { abortable, messageOf } from "../../scalers/contract/index.js";
import { FairQueue } from "../base/fair-queue.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { StatusError } from "./status.js";

export const MAX_FORWARDS_IN_FLIGHT = 64;
/** A namespace may have this many even when another has taken all the rest. */
const GUARANTEED_PER_NAMESPACE = 4;

const COUNTER = "plimsoll_forwarded_queries_total";

export class ForwardLimits {
  readonly #inFlight = new FairQueue({
    slots: MAX_FORWARDS_IN_FLIGHT,
    perNamespace: MAX_FORWARDS_IN_FLIGHT,
    guaranteed: GUARANTEED_PER_NAMESPACE,
  });
  readonly #queries: Counter<"code">;

  constructor(
    /** Begins each error, as in "the adapter at HOST". */
    private readonly subject: string,
    private readonly timeoutMs: number,
    private readonly telemetry: Telemetry,
  ) {
    const { registry } = telemetry;
    this.#queries =
      (registry.getSingleMetric(COUNTER) as Counter<"code"> | undefined) ??
      new Counter({
        name: COUNTER,
        help: "Queries passed to another adapter or to KEDA, by the HTTP status code that the caller got.",
        labelNames: ["code"],
        registers: [registry],
      });
  }

  /** Resolves to the value list, or rejects with a StatusError. */
  async run(
    namespace: string,
    exchange: (signal: AbortSignal, giveUp: (why: Error) => void) => Promise<object>,
  ): Promise<object> {
    const abort = new AbortController();
    const cancel = this.telemetry.clock.after(this.timeoutMs, () =>
      abort.abort(this.error(504, `gave no answer in ${this.timeoutMs / 1000} s`)),
    );
    try {
      if (!this.#inFlight.hasRoom(namespace))
        throw this.error(503, `already has ${MAX_FORWARDS_IN_FLIGHT} queries waiting`);
      const list = await this.#inFlight.run(namespace, () =>
        abortable(
          exchange(abort.signal, (why) => abort.abort(why)),
          abort.signal,
        ),
      );
      this.#queries.inc({ code: 200 });
      return list;
    } catch (error) {
      const status =
        error instanceof StatusError ? error : this.error(503, `cannot be read: ${messageOf(error)}`);
      this.#queries.inc({ code: status.code });
      throw status;
    } finally {
      cancel();
    }
  }

  error(code: number, what: string): StatusError {
    return new StatusError(code, `${this.subject} ${what}`);
  }
}
