// Builds a scaler that runs the user's SQL.
import {
  type ConnectContext,
  type Declaration,
  invalidParameter,
  MAX_SERIES,
  type Measurement,
  type ReadContext,
  type Scaler,
  type TriggerContext,
  type Values,
} from "../../contract/index.js";
import { timeoutParameterFor } from "../timeout.js";
import type { SqlDriver } from "./driver.js";
import { MAX_CONNECTIONS, Pool } from "./pool.js";
import { samplesIn } from "./samples.js";
import { type FirstRows, readOrBound, withLimit } from "./slow-count.js";

// From here on, turning rows into series takes milliseconds.
const MANY_ROWS = 1_000;

export interface SqlScaler<D extends Declaration, Endpoint, Options> extends Omit<
  Scaler<D>,
  "prepare" | "connect" | "read" | "subscribe" | "listen" | "renew" | "close"
> {
  /** Pure, and returns plain JSON. `options` go with each statement, so they do not divide the pool. */
  prepare(
    values: Values<D>,
    trigger: TriggerContext,
  ): { endpoint: Endpoint; sql: string; options: Options; channel?: string };
  /** For a dialect that has no `LIMIT`. */
  firstRows?: FirstRows;
  /** Loads the library. It dials nothing. */
  driver(endpoint: Endpoint, context: ConnectContext): SqlDriver<Options> | Promise<SqlDriver<Options>>;
}

export interface SqlQuery<Options> {
  text: string;
  options: Options;
  series: TriggerContext["series"];
}

async function measure<Options>(
  pool: Pool<Options>,
  { text, options, series }: SqlQuery<Options>,
  context: ReadContext,
): Promise<Measurement> {
  // One row more than the limit shows that there are too many.
  const maxRows = series === "one" ? 1 : MAX_SERIES + 1;
  const table = await pool.run({ text, options, maxRows }, context);
  if (table.rows.length > MANY_ROWS) await context.account.takeTurn();
  const samples = await samplesIn(table, series, context.account);
  return { samples, ...(table.lowerBound && { lowerBound: table.lowerBound }) };
}

/** Adds the `timeout` parameter, a pool of connections, and the rules that turn rows into series. */
export function defineSqlScaler<const D extends Declaration, Endpoint, Options>(
  definition: SqlScaler<D, Endpoint, Options>,
): Scaler<D, Endpoint, SqlQuery<Options>, Pool<Options>> {
  return {
    workInProgress: () => "unknown",
    ...definition,
    parameters: {
      ...definition.parameters,
      timeout: definition.parameters.timeout ?? timeoutParameterFor(definition.defaultTimeoutMs),
    },
    concurrency: MAX_CONNECTIONS,

    prepare(values, trigger) {
      const { endpoint, sql, options, channel } = definition.prepare(values, trigger);
      if (sql.includes("\0")) throw invalidParameter("query", "query holds a NUL character");
      const timeoutMs = typeof values.timeout === "number" ? values.timeout : undefined;
      return { endpoint, query: { text: sql, options, series: trigger.series }, timeoutMs, channel };
    },

    connect: async (endpoint, context) => new Pool(await definition.driver(endpoint, context)),

    read: (pool, query, context) =>
      readOrBound(query.text, definition.firstRows ?? withLimit, context, (text, own) =>
        measure(pool, { ...query, text }, own),
      ),

    listen: async ({ driver }, channel, context) => driver.listen?.(channel, context),

    close: (pool) => pool.close(),
  };
}
