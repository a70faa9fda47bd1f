// Version 2's answers follow InfluxDB's reference for annotated CSV. Version 3's are encoded by Apache Arrow's own
// library, and served as Flight.proto describes.
import { status } from "@grpc/grpc-js";
import * as arrow from "apache-arrow";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UNLIMITED } from "../../../scalers/contract/account.js";
import { rowsIn as rowsInArrow } from "../../../scalers/influxdb/flight.js";
import { rowsIn } from "../../../scalers/influxdb/flux.js";
import { influxdb } from "../../../scalers/influxdb/index.js";
import { messagesOf, startFlight } from "../../lab/flight.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";

const auth = { authToken: "t" };

async function isValueOrCodedError(parse) {
  try {
    await parse();
  } catch (error) {
    expect(error.name).toBe("MetricError");
  }
}

describe("version 2", () => {
  const HEAD = [
    "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string",
    "#group,false,false,true,true,false,false,true,true",
    "#default,_result,,,,,,,",
    ",result,table,_start,_stop,_time,_value,_field,queue",
  ];
  const row = (minute, value, queue = "mail") =>
    `,,0,2026-05-01T00:00:00Z,2026-05-01T01:00:00Z,2026-05-01T00:${minute}:00.123456789Z,${value},depth,${queue}`;
  const csv = (...lines) => `${lines.join("\r\n")}\r\n\r\n`;

  async function against(answer, metadata, more) {
    const server = await recordingServer(() => (typeof answer === "string" ? { body: answer } : answer));
    metadata = {
      serverURL: `${server.url}/influx`,
      organizationName: "a&b",
      query: 'from(bucket: "b")',
      ...metadata,
    };
    return { server, ...(await opened(influxdb, { metadata, auth, ...more })) };
  }

  test("posts the Flux query for the organization, with the token", async () => {
    const { server, read } = await against(csv(...HEAD, row(10, 1.5)));
    expect((await read()).samples).toEqual([{ value: 1.5, labels: { _field: "depth", queue: "mail" } }]);
    const [{ url, headers, body }] = server.requests;
    expect([url.pathname, url.searchParams.get("org"), headers.authorization]).toEqual([
      "/influx/api/v2/query",
      "a&b",
      "Token t",
    ]);
    expect(JSON.parse(body).query).toBe('from(bucket: "b")');
  });

  test.for([
    ["the newest row", [row(10, 90), row(20, 4)], "from()", 4],
    ["the newest row in any order", [row(20, 4), row(10, 90)], "from()", 4],
    ["the newest row that has a value", [row(10, 4), row(20, "")], "from()", 4],
    [
      "no less for a window that is still filling",
      [row(10, 90), row(20, 50), row(21, 3)],
      "aggregateWindow(every: 10m)",
      50,
    ],
    ["the newest row where time() only converts", [row(10, 90), row(20, 4)], "range(start: time(v: 0))", 4],
  ])("gives %s", async ([, rows, query, value]) =>
    expect(await (await against(csv(...HEAD, ...rows), { query })).value()).toBe(value),
  );

  test("gives a series for each table, with quoted labels", async () => {
    const { read } = await against(
      csv(...HEAD, row(10, 1), "", ...HEAD, row(10, 2, '"a,""b""\nc"')),
      {},
      { series: "many" },
    );
    expect((await read()).samples.map(({ value, labels }) => [labels.queue, value])).toEqual([
      ["mail", 1],
      ['a,"b"\nc', 2],
    ]);
  });

  test("the results of two yields are two series", async () => {
    const named = (name) => HEAD.map((line) => line.replace("_result", name));
    const { read } = await against(csv(...named("min"), row(10, 1), "", ...named("max"), row(10, 9)));
    expect((await read()).samples.map(({ value, labels }) => [labels.result, value])).toEqual([
      ["min", 1],
      ["max", 9],
    ]);
  });

  test("no row is 0 only with ignoreNullValues", async () => {
    expect(await failureOf((await against("\r\n")).read())).toMatch(/gives no value/);
    expect(await (await against("\r\n", { ignoreNullValues: "true" })).value()).toBe(0);
  });

  test.for([
    [
      "an error after the first rows",
      csv(
        ...HEAD,
        row(10, 1),
        "",
        "#datatype,string,string",
        "#group,true,true",
        "#default,,",
        ",error,reference",
        ",out of memory,",
      ),
      /the query failed/,
    ],
    ["a row that is cut short", csv(...HEAD, row(10, 123).slice(0, -12)), /did not answer as InfluxDB 2/],
    ["text", csv(...HEAD, row(10, "busy")), /_value is not a finite number/],
    ["no _value", csv(...HEAD, row(10, 1)).replace("_value", "n"), /column _value/],
    ["a web page", "<html></html>", /did not answer as InfluxDB 2/],
    ["too many rows", csv(...HEAD, ...Array(30_000).fill(row(10, 1))), /limit of 200000 cells/],
    ["a refused token", { status: 401 }, /check authToken/],
  ])("fails on %s", async ([, answer, message]) =>
    expect(await failureOf((await against(answer)).read())).toMatch(message),
  );

  test("any text ends in rows or a coded error", async () => {
    const pieces = fc.array(fc.constantFrom(...HEAD, row(10, 1), ...',"\r\n#1'), { maxLength: 20 });
    await fc.assert(
      fc.asyncProperty(pieces, (all) => isValueOrCodedError(() => rowsIn(all.join(""), UNLIMITED))),
      { seed: 1, numRuns: 2_000 },
    );
    await isValueOrCodedError(() => rowsIn('"'.repeat(8_000_000), UNLIMITED));
  });
});

describe("version 3", () => {
  const column = (cells, type) => arrow.vectorFromArray(cells, type);
  const times = (...minutes) =>
    column(
      minutes.map((minute) => minute * 60_000),
      new arrow.TimestampNanosecond(),
    );
  const tags = (...cells) => column(cells, new arrow.Dictionary(new arrow.Utf8(), new arrow.Int32()));

  async function against(messages, { failure, metadata, ...more } = {}) {
    const { url, calls } = await startFlight(messages, failure);
    metadata = {
      serverURL: url,
      influxVersion: "3",
      database: "shop",
      metricKey: "n",
      query: "q",
      ...metadata,
    };
    return { calls, ...(await opened(influxdb, { metadata, auth, ...more })) };
  }

  const one = messagesOf({ n: column([7], new arrow.Float64()) });

  test.for([
    [undefined, "influxql"],
    ["FlightSQL", "sql"],
  ])("queryType %s is asked for as %s", async ([queryType, query_type]) => {
    const { calls, value } = await against(one, { metadata: queryType && { queryType } });
    expect(await value()).toBe(7);
    expect(calls).toEqual([
      { ticket: { database: "shop", sql_query: "q", query_type }, authorization: "Bearer t" },
    ]);
  });

  test("gives the newest value of each series, over several batches", async () => {
    const table = new arrow.Table({
      "iox::measurement": tags("jobs", "jobs", "jobs", "jobs"),
      time: times(2, 1, 1, 3),
      queue: tags("mail", "mail", "sms", "sms"),
      n: column([4n, 90n, 6n, null], new arrow.Int64()),
    });
    const { read } = await against(messagesOf(table.slice(0, 1).concat(table.slice(1))), { series: "many" });
    expect((await read()).samples).toEqual([
      { value: 4, labels: { _measurement: "jobs", queue: "mail" } },
      { value: 6, labels: { _measurement: "jobs", queue: "sms" } },
    ]);
  });

  test("passes over the empty batches with which InfluxDB keeps a slow query's stream open", async () => {
    const batchOf = (queues, values) =>
      messagesOf({ queue: column(queues, new arrow.Utf8()), n: column(values, new arrow.Float64()) });
    const [[schema, mail], [, sms], [, empty]] = [
      batchOf(["mail"], [4]),
      batchOf(["sms"], [6]),
      batchOf([], []),
    ];
    expect(arrow.Message.decode(empty.header).header().length).toBe(0);
    const { read } = await against([schema, empty, mail, empty, empty, sms, empty], { series: "many" });
    expect((await read()).samples).toEqual([
      { value: 4, labels: { queue: "mail" } },
      { value: 6, labels: { queue: "sms" } },
    ]);
  });

  test.for([
    [[-1, null, 3], new arrow.Int16()],
    [[1n, 2n ** 63n, null], new arrow.Uint64(), [1, 2 ** 63, null]],
    [[0.5, null, -2], new arrow.Float32()],
    [[null, null, null], new arrow.Null()],
    [[true, false, null], new arrow.Bool(), [1, 0, null]],
    [["1.5", null], new arrow.Utf8(), [1.5, null]],
    [[1234, 0, 5].map((n) => Uint32Array.of(n, 0, 0, 0)), new arrow.Decimal(2, 10, 128), [12.34, 0, 0.05]],
    [[new Uint32Array(4).fill(2 ** 32 - 1)], new arrow.Decimal(1, 10, 128), [-0.1]],
  ])("reads the numbers of column type %#", async ([cells, type, read = cells]) =>
    expect(
      (await rowsInArrow(messagesOf({ n: column(cells, type) }), "n", UNLIMITED)).map(
        ({ value }) => value ?? null,
      ),
    ).toEqual(read),
  );

  test.for([new arrow.Utf8(), new arrow.LargeUtf8(), new arrow.Utf8View()])(
    "%s makes labels",
    async (type) => {
      const long = "a text of more than twelve bytes, é";
      const table = { n: column([1, 2, 3], new arrow.Int8()), queue: column(["a", null, long], type) };
      expect(
        (await rowsInArrow(messagesOf(table), "n", UNLIMITED)).map(({ labels }) => labels.queue),
      ).toEqual(["a", "", long]);
    },
  );

  const numbers = (...cells) => column(cells, new arrow.Float64());

  test.for([
    ["the largest of rows with one time", { time: times(2, 2, 1), n: numbers(9, 3, 50) }, 9],
    ["the last of rows without a time", { n: numbers(9, 3) }, 3],
    ["the newest by the column time", { due: times(1, 2), time: times(2, 1), n: numbers(4, 90) }, 4],
    ["a number beside a date", { day: column([new Date(0)], new arrow.DateDay()), n: numbers(4) }, 4],
  ])("gives %s", async ([, table, expected]) =>
    expect(await (await against(messagesOf(table))).value()).toBe(expected),
  );

  test("a series without a value makes the others a lower bound, unless ignoreNullValues is set", async () => {
    const messages = messagesOf({ queue: tags("mail", "sms"), n: numbers(4, null) });
    const samples = [{ value: 4, labels: { queue: "mail" } }];
    expect(await (await against(messages)).read()).toEqual({
      samples,
      lowerBound: "one of the query's series has no value",
    });
    const metadata = { ignoreNullValues: "true" };
    expect(await (await against(messages, { metadata })).read()).toEqual({ samples });
  });

  test("is not asked again while the server wants a pause", async () => {
    const { calls, read } = await against([], { failure: status.RESOURCE_EXHAUSTED });
    await expect(read()).rejects.toMatchObject({ retryAfterMs: 60_000 });
    expect([await failureOf(read()), calls.length]).toEqual([expect.stringMatching(/rate limit/), 1]);
  });

  test.for([
    ["no row", one.slice(0, 1), undefined, /gives no value/],
    [
      "another column's name",
      messagesOf({ m: column([7], new arrow.Float64()) }),
      undefined,
      /check metricKey/,
    ],
    ["an error after the first batch", one, status.INTERNAL, /^UNAVAILABLE DoGet .* INTERNAL/],
    ["a refused token", [], status.UNAUTHENTICATED, /check authToken$/],
    ["no message", [], undefined, /gives no value/],
    ["a time", messagesOf({ n: times(1) }), undefined, /n is not a finite number/],
    ["a struct", messagesOf({ n: column([{ value: 1 }]) }), undefined, /a list or a struct/],
    ["too many rows", messagesOf({ n: arrow.makeVector(new Int8Array(200_001)) }), undefined, /200000 cells/],
    [
      "one long text in many rows",
      messagesOf({ queue: tags(...Array(100).fill("x".repeat(100_000))), n: numbers(...Array(100).fill(1)) }),
      undefined,
      /limit of 8 MiB/,
    ],
    ["a batch before the schema", one.toReversed(), undefined, /not in Arrow's format/],
    [
      "an endless answer",
      [one[0], ...Array(20).fill({ ...one[1], body: Buffer.alloc(900_000) })],
      undefined,
      /limit of 8 MiB/,
    ],
  ])("fails on %s", async ([, messages, failure, message]) =>
    expect(await failureOf((await against(messages, { failure })).read())).toMatch(message),
  );

  test("a damaged message ends in rows or a coded error", async () => {
    const whole = messagesOf({
      queue: tags("a", "b"),
      note: column(["x", null], new arrow.Utf8View()),
      time: times(1, 2),
      n: column([Uint32Array.of(1, 0, 0, 0), null], new arrow.Decimal(2, 10, 128)),
    });
    const change = fc.tuple(fc.nat(whole.length - 1), fc.nat(), fc.constantFrom(0, 1, 8, 127, 128, 255));
    const survives = fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 4 }), (changes) => {
      const messages = whole.map(({ header, body }) => ({ header: Buffer.from(header), body }));
      for (const [index, at, byte] of changes)
        messages[index].header[at % messages[index].header.length] = byte;
      return isValueOrCodedError(() => rowsInArrow(messages, "n", UNLIMITED));
    });
    await fc.assert(survives, { seed: 1, numRuns: 3_000 });
  });
});
