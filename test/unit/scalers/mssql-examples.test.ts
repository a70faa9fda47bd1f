// Holds the scaler and the stand-in for SQL Server to the examples in Microsoft's specification.
import { on, once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { mssql } from "../../../scalers/mssql/index.js";
import { done, result, startSqlServer } from "../../lab/sql-server.js";
import * as examples from "../../lab/tds-examples.js";
import { failureOf, opened } from "../../lab/trigger-reads.js";

const tokensOf = (packet) => packet.subarray(8);

async function against(options, trigger) {
  const { port } = await startSqlServer(options);
  return opened(mssql, { metadata: { query: "SELECT 1", host: "127.0.0.1", port: `${port}` }, ...trigger });
}

test("the stand-in understands the examples' requests, and answers the batch byte for byte", async () => {
  // The column is computed, and cannot be NULL.
  const server = await startSqlServer({ answer: () => result({ bar: "varchar" }, [["foo"]], 0, 0x20) });
  const socket = connect(server.port, "127.0.0.1");
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  async function ask(request, isWhole = (answer) => answer.length === answer.readUInt16BE(2)) {
    let answer = Buffer.alloc(0);
    const chunks = on(socket, "data");
    socket.write(request);
    for await (const [chunk] of chunks) if (isWhole((answer = Buffer.concat([answer, chunk])))) return answer;
  }

  await ask(examples.LOGIN_REQUEST);
  expect(server.logins).toMatchObject([{ user: "sa", password: "", database: "" }]);
  expect(await ask(examples.BATCH_REQUEST)).toEqual(examples.BATCH_RESPONSE);
  expect(server.batches.map((sql) => sql.trim())).toEqual(["select 'foo' as 'bar'"]);
  const acknowledged = await ask(examples.ATTENTION_REQUEST, ({ length }) => length === 42);
  expect(acknowledged.subarray(-13)).toEqual(done(0x20));
});

test("the scaler logs in with the example's answer, and reads the example's number", async () => {
  // Its cell is "foo".
  const digits = Buffer.from(
    tokensOf(examples.BATCH_RESPONSE).toString("latin1").replace("foo", "123"),
    "latin1",
  );
  const { value } = await against({ admit: () => tokensOf(examples.LOGIN_RESPONSE), answer: () => digits });
  expect(await value()).toBe(123);
});

test.for([
  ["BATCH_RESPONSE", /is not a finite number/],
  ["SPARSE_COLUMN_RESPONSE", /returns 2 columns/],
])("the scaler parses %s, which holds no one number", async ([name, message]) =>
  expect(await failureOf((await against({ answer: () => tokensOf(examples[name]) })).read())).toMatch(
    message,
  ),
);
