// InfluxDB 3 answers over Arrow Flight. Cloud Serverless, Cloud Dedicated and Clustered take SQL in no other way.
// Loaded on first use, as it imports the libraries for gRPC and Arrow.
import type { LookupFunction } from "node:net";
import type { Table } from "apache-arrow/table";
import { DataType } from "apache-arrow/type";
import type { Vector } from "apache-arrow/vector";
import { mapInTurns } from "../kit/in-turns.js";
import {
  type Account,
  type HttpApi,
  type HttpServer,
  MAX_RESPONSE_BYTES,
  MetricError,
  misconfigured,
  type Reader,
  toMetricValue,
} from "../kit/index.js";
import { GrpcClient } from "../kit/net/grpc.js";
import { grpcMethod } from "../kit/net/protobuf.js";
import { addressOf } from "../kit/net/proxy.js";
import { responseTooLarge } from "../kit/values/limits.js";
import { type ArrowMessage, tableOf } from "./arrow.js";
import type { Row } from "./rows.js";

const DO_GET = grpcMethod<{ ticket: Buffer }, ArrowMessage>(
  "/arrow.flight.protocol.FlightService/DoGet",
  { ticket: [1, "bytes"] },
  { header: [2, "bytes"], body: [1000, "bytes"] },
);

const REMEDIES = {
  UNAUTHENTICATED: "check authToken",
  PERMISSION_DENIED: "check that authToken may read the database",
  NOT_FOUND: "check database",
  INVALID_ARGUMENT: "check query and queryType",
  UNIMPLEMENTED: "check that serverURL is InfluxDB 3",
};

/** Counted for each message beside its bytes, so that a stream of empty ones ends too. */
const MESSAGE_BYTES = 4_096;
/** Arrow Flight's servers aim at batches of 2 MiB. */
const MOST_BATCH_BYTES = 3 * 2 ** 20;

function isText(type: DataType): boolean {
  if (DataType.isDictionary(type)) return isText(type.dictionary as DataType);
  return DataType.isUtf8(type) || DataType.isLargeUtf8(type) || DataType.isUtf8View(type);
}

function numberIn(cell: unknown, type: DataType, name: string): number {
  if (DataType.isDecimal(type) && type.bitWidth <= 256)
    return toMetricValue(`${String(cell)}e${-type.scale}`, name);
  if (DataType.isInt(type) || DataType.isBool(type)) return toMetricValue(Number(cell), name);
  return toMetricValue(DataType.isFloat(type) || isText(type) ? cell : NaN, name);
}

async function rowsOf(table: Table, metricKey: string, account: Account): Promise<Row[]> {
  // InfluxQL sends no columns if it finds nothing.
  if (table.numRows === 0) return [];
  const columns = table.schema.fields.map(({ name }, at) => ({
    name,
    cells: table.getChildAt(at) as Vector<DataType>,
  }));
  const values = columns.find(({ name }) => name === metricKey)?.cells;
  if (!values) throw misconfigured(`the answer has no column ${metricKey}; check metricKey`);
  const stamps = columns.filter(({ cells }) => DataType.isTimestamp(cells.type));
  const times = (stamps.find(({ name }) => name === "time") ?? stamps[0])?.cells;
  const tags = columns
    .filter(({ name, cells }) => isText(cells.type) && name !== metricKey)
    // A selector cannot name InfluxQL's column for the measurement, so its label has the name that Flux gives it.
    .map(({ name, cells }) => ({ name: name === "iox::measurement" ? "_measurement" : name, cells }));
  let characters = 0;
  function cellAt(cells: Vector<DataType>, row: number, name: string): unknown {
    const cell: unknown = cells.get(row);
    // Many cells can point at one long text.
    if (typeof cell === "string" || cells !== values) characters += name.length + String(cell).length;
    if (characters > MAX_RESPONSE_BYTES) throw responseTooLarge();
    return cell;
  }
  return mapInTurns([...Array(table.numRows).keys()], account, (row) => {
    const cell = cellAt(values, row, metricKey);
    return {
      value: cell === null ? undefined : numberIn(cell, values.type, metricKey),
      time: times && Number(times.get(row)),
      labels: Object.fromEntries(
        tags.map(({ name, cells }) => [name, (cellAt(cells, row, name) ?? "") as string]),
      ),
    };
  });
}

export async function rowsIn(
  messages: readonly ArrowMessage[],
  metricKey: string,
  account: Account,
): Promise<Row[]> {
  try {
    return await rowsOf(tableOf(messages.filter(({ header }) => header.length > 0)), metricKey, account);
  } catch (error) {
    if (error instanceof MetricError) throw error;
    throw misconfigured("the answer is not in Arrow's format, or is compressed; check serverURL");
  }
}

function grpcClientFor({ url, tls }: HttpServer, lookup: LookupFunction): GrpcClient {
  const server = { ...addressOf(new URL(url)), tls: /^https:/i.test(url) ? tls : undefined };
  return new GrpcClient({ ...server, maxMessageBytes: MOST_BATCH_BYTES }, "InfluxDB", lookup, "serverURL");
}

export async function readFlight(
  { connection }: HttpApi,
  {
    text,
    database,
    language,
    metricKey,
  }: { text: string; database: string; language: string; metricKey: string },
  { signal, account }: Reader,
): Promise<Row[]> {
  const ticket = Buffer.from(JSON.stringify({ database, sql_query: text, query_type: language }));
  const messages: ArrowMessage[] = [];
  const refusal = new AbortController();
  let received = 0;
  function keep(message: ArrowMessage): void {
    const bytes = MESSAGE_BYTES + message.header.length + message.body.length;
    try {
      if ((received += bytes) > MAX_RESPONSE_BYTES) throw responseTooLarge();
      account.charge(bytes);
      messages.push(message);
    } catch (error) {
      refusal.abort(error);
    }
  }
  const either = AbortSignal.any([signal, refusal.signal]);
  either.throwIfAborted();
  await connection
    .companion(grpcClientFor)
    .stream(DO_GET, { ticket }, either, keep, connection.headers, REMEDIES);
  either.throwIfAborted();
  // A few bytes can describe many rows, so even a small answer takes its turn.
  await account.takeTurn();
  return rowsIn(messages, metricKey, account);
}
