// Holds scalers' streams open: those that push activity, and those that notify of a change.
import { asMetricError } from "../../scalers/contract/errors.js";
import { MetricError } from "../../scalers/contract/index.js";
import { backoffMs, type Cancel, sleep } from "../base/clock.js";
import { addTo } from "../base/counts.js";
import { redact } from "../catalog/redact.js";
import type { Binding } from "../catalog/trigger.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Client, Clients } from "./clients.js";

export const MAX_STREAMS_PER_NAMESPACE = 5_000;
/** Each push costs CPU, and all but the first few in a second tell nothing new. */
export const MAX_PUSHES_PER_SECOND = 1_000;

const pastLimit = (message: string): MetricError => new MetricError("RESOURCE_EXHAUSTED", message);

/** Settles when the stream ends. */
type Open = (client: unknown, stream: AbortController) => Promise<void> | undefined;

export class PushStreams {
  readonly #open = new Map<string, number>();

  constructor(
    private readonly clients: Clients,
    private readonly telemetry: Telemetry,
  ) {}

  subscribe(binding: Binding, onPush: () => void): Cancel {
    const { clock } = this.telemetry;
    return this.#start(binding, (client, stream) => {
      let second = { from: -Infinity, pushes: 0 };
      function onActive(): void {
        if (clock.monotonic() - second.from >= 1_000) second = { from: clock.monotonic(), pushes: 0 };
        if (++second.pushes <= MAX_PUSHES_PER_SECOND) onPush();
        else
          stream.abort(pastLimit(`the backend pushed more than ${MAX_PUSHES_PER_SECOND} times in a second`));
      }
      return binding.scaler.subscribe?.(client, binding.query, { signal: stream.signal, onActive });
    });
  }

  /** A busy database may notify of every row, so there is no limit here, and `onChange` must be cheap. */
  listen(binding: Binding, onChange: () => void): Cancel {
    const { scaler, channel = "" } = binding;
    return this.#start(binding, (client, { signal }) =>
      scaler.listen?.(client, channel, { signal, onChange }),
    );
  }

  /** Opens the stream again whenever it ends, until cancelled. */
  #start(binding: Binding, open: Open): Cancel {
    const { clock, log } = this.telemetry;
    const { namespace, owner, secrets } = binding;
    const stop = new AbortController();
    let stream: AbortController | undefined;
    const keepOpen = async (): Promise<void> => {
      let client: Client | undefined;
      for (let failures = 1; !stop.signal.aborted; failures++) {
        const [openedAt, current] = [clock.monotonic(), (stream = new AbortController())];
        try {
          if (addTo(this.#open, namespace, 1) > MAX_STREAMS_PER_NAMESPACE)
            throw pastLimit(
              `the namespace has ${MAX_STREAMS_PER_NAMESPACE} push streams, which is the limit`,
            );
          client ??= this.clients.acquire(binding);
          await client.connection.use(current.signal, async (connected) => open(connected, current));
        } catch (error) {
          const { message } = redact(asMetricError(error), [
            ...secrets,
            ...(client?.connection.binding.secrets ?? []),
          ]);
          if (!stop.signal.aborted)
            log.warn({ namespace, name: owner, cause: message }, "a push stream failed; polling goes on");
        }
        addTo(this.#open, namespace, -1);
        if (clock.monotonic() - openedAt > 30_000) failures = 1;
        await sleep(clock, backoffMs(failures, 1_000, 30_000), stop.signal);
      }
      if (client) await this.clients.release(binding);
    };
    void keepOpen();
    return () => [stop, stream].forEach((each) => each?.abort());
  }
}
