// Runs one trigger without the host, for tests.
import { resolveSrv, resolveTxt } from "node:dns/promises";
import { abortable } from "./abort.js";
import { UNLIMITED } from "./account.js";
import { refusingLinkLocal } from "./addresses.js";
import { MetricError, misconfigured } from "./errors.js";
import { CONNECT_TIMEOUT_MS, DEFAULT_TIMEOUT_MS } from "./limits.js";
import { QueryMemory } from "./memory.js";
import { type Permissions, prepareTrigger, type TriggerInput } from "./prepare.js";
import type { Log, Measurement, Prepared, ReadContext, Scaler } from "./scaler.js";

export type TestTrigger = Partial<TriggerInput> & { permissions?: Partial<Permissions> };

export interface OpenTrigger {
  prepared: Prepared<unknown, unknown>;
  client: unknown;
  /** Everything that the scaler has logged, as text. */
  logged: string[];
  read(context?: Partial<ReadContext>): Promise<Measurement>;
  close(): Promise<void>;
}

export function prepareTestTrigger(
  scaler: Scaler,
  { permissions, ...trigger }: TestTrigger,
): Prepared<unknown, unknown> {
  return prepareTrigger(
    scaler,
    { namespace: "default", owner: "test", series: "one", metadata: {}, auth: {}, env: {}, ...trigger },
    { podIdentity: false, linkLocal: false, ...permissions },
  );
}

export async function openTrigger(scaler: Scaler, trigger: TestTrigger): Promise<OpenTrigger> {
  const prepared = prepareTestTrigger(scaler, trigger);
  const logged: string[] = [];
  const record = (fields: object, message: string): void =>
    void logged.push(`${message} ${JSON.stringify(fields)}`);
  const log: Log = { debug: record, info: record, warn: record, error: record };
  const deadline = new AbortController();
  const { signal } = deadline;
  const expire = (): void => deadline.abort(new MetricError("DEADLINE_EXCEEDED", "connect never settled"));
  const timer = setTimeout(expire, CONNECT_TIMEOUT_MS);
  const connect = async (): Promise<unknown> =>
    await scaler.connect(prepared.endpoint, {
      log,
      lookup: refusingLinkLocal(),
      records: { resolveSrv, resolveTxt },
      signal,
      timeoutMs: CONNECT_TIMEOUT_MS,
    });
  const client = await abortable(connect(), signal).finally(() => clearTimeout(timer));
  const memory = new QueryMemory();
  return {
    prepared,
    client,
    logged,
    read: async ({
      timeoutMs = prepared.timeoutMs || scaler.defaultTimeoutMs || DEFAULT_TIMEOUT_MS,
      ...context
    } = {}) =>
      scaler.read(client, prepared.query, {
        timeoutMs,
        signal: AbortSignal.timeout(timeoutMs),
        account: UNLIMITED,
        now: Date.now,
        remember: memory.remember,
        list() {
          throw misconfigured("this trigger needs a cluster");
        },
        ...context,
      }),
    async close() {
      await memory.release(log);
      await scaler.close(client);
    },
  };
}
