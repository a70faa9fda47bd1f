// Joins what is measured in a key with the way to the server that holds it.
import type { LookupFunction } from "node:net";
import {
  type Caution,
  type Declaration,
  impliedTlsDifference,
  type Measurement,
  MetricError,
  type Scaler,
  type TriggerContext,
  type Values,
} from "../kit/index.js";
import { serverCautions, serverParameters, type ServerValues } from "./parameters.js";
import type { RedisClient, Run } from "./topologies.js";

/** For a count that takes many commands. */
export interface Progress {
  /** When to settle for what has been counted, on `performance.now()`. */
  stopAt: number;
  /** The result if an answer turns out too large, which ends the connection and with it the count. */
  soFar?: Measurement;
}

export interface Measure<D extends Declaration, Query extends { key: string }> extends Pick<
  Scaler<D>,
  "parameters" | "metricName" | "target" | "differences" | "workInProgress" | "countsFinished"
> {
  cautions: readonly Caution<D>[];
  example: Record<string, string>;
  query(values: Values<D>, trigger: TriggerContext): Query;
  read(run: Run, query: Query, progress: Progress): Promise<Measurement>;
}

export interface Topology<Endpoint> {
  parameters?: Declaration;
  cautions?: readonly Caution<typeof serverParameters>[];
  example?: Record<string, string>;
  endpoint(values: ServerValues, trigger: TriggerContext): Endpoint;
  connect(endpoint: Endpoint, lookup: LookupFunction): RedisClient;
}

export const defineMeasure = <const D extends Declaration, Query extends { key: string }>(
  measure: Measure<D, Query>,
): Measure<Declaration, Query> => measure;

export function redisScaler<Endpoint, Query extends { key: string }>(
  type: string,
  topology: Topology<Endpoint>,
  measure: Measure<Declaration, Query>,
): Scaler<Declaration, Endpoint, Query, RedisClient> {
  const { metricName, target, differences = [], workInProgress, countsFinished } = measure;
  return {
    type,
    metricName,
    target,
    differences: [...differences, impliedTlsDifference],
    workInProgress,
    countsFinished,
    parameters: { ...measure.parameters, ...topology.parameters, ...serverParameters },
    cautions: [...measure.cautions, ...(topology.cautions ?? []), ...serverCautions],
    examples: ({ port, secret }) =>
      ["false", "true"].map((enableTLS) => ({
        metadata: { address: `127.0.0.1:${port}`, enableTLS, ...measure.example, ...topology.example },
        auth: { password: secret },
      })),
    prepare: (values, trigger) => ({
      endpoint: topology.endpoint(values as ServerValues, trigger),
      query: measure.query(values, trigger),
    }),
    connect: (endpoint, { lookup }) => topology.connect(endpoint, lookup),
    async read(client, query, { signal, account, timeoutMs, now }) {
      const start = performance.now();
      const reader = { signal, account, deadline: start + timeoutMs * 0.8 };
      const progress: Progress = { stopAt: start + timeoutMs / 2 };
      let stale: string | undefined;
      const measured = await client
        .withKey(query.key, reader, async (run, replication) => {
          stale = await replication?.whyStale(now());
          return measure.read(run, query, progress);
        })
        .catch((error: unknown) => {
          if (progress.soFar && error instanceof MetricError && error.code === "RESOURCE_EXHAUSTED")
            return progress.soFar;
          throw error;
        });
      return stale ? { ...measured, lowerBound: stale } : measured;
    },
    close: (client) => client.close(),
  };
}
