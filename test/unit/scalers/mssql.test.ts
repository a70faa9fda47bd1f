import fc from "fast-check";
import { instanceLookup } from "tedious/lib/instance-lookup.js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { mssql } from "../../../scalers/mssql/index.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";
import { startEntra, trustStandIns } from "../../lab/service-bus.js";
import { done, failure, redirect, result, startSqlServer } from "../../lab/sql-server.js";
import { failureOf, opened } from "../../lab/trigger-reads.js";
import { until } from "../../lab/wait.js";

// It opens a UDP socket on every interface, and tests stay on loopback.
vi.mock("tedious/lib/instance-lookup.js");

const authority = await createAuthority("lab");
const tls = await serverCertificate(authority);
const seven = result({ "": "int" }, [[7]]);
const query = "SELECT COUNT(*) FROM jobs";
const AZURE = { podIdentity: { provider: "azure-workload" }, permissions: { podIdentity: true } };

async function against(options = {}, more = "", { auth, ...trigger } = {}) {
  const server = await startSqlServer({ answer: () => seven, ...options });
  const connectionString = `Server=localhost,${server.port};User ID=app;Password=hunter2;Database=shop;${more}`;
  return {
    server,
    ...(await opened(mssql, { metadata: { query }, auth: { connectionString, ...auth }, ...trigger })),
  };
}

describe("a query", () => {
  test("runs on a kept connection that is reset first, in a transaction that is rolled back", async () => {
    const { server, value } = await against({}, "ApplicationIntent=ReadOnly");
    expect([await value(), await value()]).toEqual([7, 7]);
    expect(server.logins).toMatchObject([
      { user: "app", password: "hunter2", database: "shop", isReadOnly: true },
    ]);
    // The reset goes back to the login's options, in which ANSI's rules are off.
    const begin = expect.stringMatching(/ansi_nulls on.*quoted_identifier on.*BEGIN TRANSACTION$/s);
    expect(server.batches.slice(3)).toEqual([begin, query, "IF @@TRANCOUNT > 0 ROLLBACK"]);
    expect(server.resets).toBe(2);
  });

  test.for([
    ["bigint", 5_000_000_000n, 5e9],
    ["float", 0.25, 0.25],
    ["decimal", 12.34, 12.34],
    ["bit", 1, 1],
    ["nvarchar", "42", 42],
  ])("may return a %s", async ([type, cell, expected]) =>
    expect(await (await against({ answer: () => result({ n: type }, [[cell]]) })).value()).toBe(expected),
  );

  test("gives an ExternalMetric labelled series, from its first result only", async () => {
    const rows = [
      ["mail", 3],
      ["sms", 4],
    ];
    const answer = () =>
      Buffer.concat([done(1), result({ queue: "nvarchar", value: "int" }, rows, 1), seven]);
    expect((await (await against({ answer }, "", { series: "many" })).read()).samples).toEqual(
      rows.map(([queue, value]) => ({ value, labels: { queue } })),
    );
  });

  test("of 200,000 rows is left after the first, and the next read works", async () => {
    const many = result({ n: "int" }, Array(200_000).fill([7]));
    const { server, value } = await against({ answer: () => many });
    expect([await value(), await value()]).toEqual([7, 7]);
    await until("both connections are closed", () => server.sockets.size === 0);
  });

  test.for([
    ["no row", result({ n: "int" }, []), /^FAILED_PRECONDITION the query returns no row/],
    ["NULL", result({ n: "int" }, [[null]]), /COALESCE/],
    ["no result", done(), /no column/],
    ["an error", failure(229, "The SELECT permission was denied"), /^FAILED.*denied \(error 229\); grant/],
    [
      "an error after its row",
      Buffer.concat([result({ n: "int" }, [[1]], 1), failure(1205, "victim")]),
      /^UNAV.*1205/,
    ],
    ["an unknown token", Buffer.from([0x01, 0, 0]), /does not speak SQL Server's protocol/],
    ["a token that belongs to a login", redirect("localhost", 1), /does not speak SQL Server's protocol/],
  ])("with %s fails", async ([, tokens, message]) =>
    expect(await failureOf((await against({ answer: () => tokens })).read())).toMatch(message),
  );

  test("that hangs is cancelled on the server, and its connection serves the next", async () => {
    const answer = vi.fn(() => seven);
    const { server, read, value } = await against({ answer });
    await value();
    answer.mockReturnValueOnce(undefined);
    const patient = { timeoutMs: 500, signal: AbortSignal.timeout(20_000) };
    expect(await failureOf(read(patient))).toMatch(/ran out of time/);
    expect([await value(), server.logins.length]).toEqual([7, 1]);
  });

  test("runs again when the kept connection has died", async () => {
    const { server, value } = await against();
    await value();
    server.hangUp();
    expect(await value()).toBe(7);
  });

  test("ends in a value or a coded error, however its answer is damaged", async () => {
    const whole = result({ a: "nvarchar", value: "decimal" }, [["x", 1]]);
    let tokens;
    const { read } = await against({ answer: () => tokens }, "", { series: "many" });
    const damage = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const survives = fc.asyncProperty(damage, async (changes) => {
      tokens = Buffer.from(whole);
      for (const [at, byte] of changes) tokens[at] = byte;
      const outcome = await read().catch((error) => error);
      expect(outcome.samples ?? outcome.name).toEqual(outcome.samples ? expect.any(Array) : "MetricError");
    });
    await fc.assert(survives, { seed: 1, numRuns: 60 });
  });
});

describe("a login", () => {
  test("that is refused names the first cause, and not the password", async () => {
    const admit = () =>
      Buffer.concat([failure(4060, "Cannot open hunter2").subarray(0, -13), failure(18456, "Login failed")]);
    expect(await failureOf((await against({ admit })).read())).toMatch(
      /Cannot open \*\*\* \(error 4060\); check database/,
    );
  });

  test("to a database that is waking may pass later", async () => {
    const { server, read } = await against({ admit: () => failure(40613, "not currently available") });
    expect([await failureOf(read()), server.logins.length]).toEqual([
      expect.stringMatching(/^UNAVAILABLE.*40613/),
      1,
    ]);
  });

  test("follows a redirect, but not for ever", async () => {
    const { port } = await startSqlServer({ answer: () => seven });
    expect(await (await against({ answer() {}, admit: () => redirect("127.0.0.1", port) })).value()).toBe(7);
    const { server, read } = await against({ admit: () => redirect("127.0.0.1", server.port) });
    expect(await failureOf(read())).toMatch(/keeps redirecting/);
  });

  test("has a redirect's address checked like any other", async () => {
    const other = await startSqlServer({ answer: () => seven });
    const { port } = await startSqlServer({ admit: () => redirect("127.0.0.1", other.port) });
    const { endpoint } = prepareTestTrigger(mssql, {
      metadata: { query, host: "127.0.0.1", port: `${port}` },
    });
    const lookup = (_host, _options, answer) => answer(new Error("off limits"));
    const { driver } = await mssql.connect(endpoint, { lookup });
    await expect(driver.open(AbortSignal.timeout(20_000))).rejects.toThrow("cannot read from");
    expect(other.logins).toEqual([]);
  });

  test("asks SQL Server Browser for a named instance's port", async () => {
    const { port } = await startSqlServer({ answer: () => seven });
    instanceLookup.mockResolvedValueOnce(port);
    expect(await (await opened(mssql, { metadata: { query, host: "127.0.0.1\\SALES" } })).value()).toBe(7);
    expect(instanceLookup.mock.calls).toMatchObject([[{ server: "127.0.0.1", instanceName: "SALES" }]]);
  });

  test.for([
    ["by default", { tls }, "", {}],
    ["with a trusted certificate", { tls }, "Encrypt=True;TrustServerCertificate=True", {}],
    ["with ca", { tls }, "", { ca: authority.cert }],
    ["from the first byte", { tls, strict: true }, "Encrypt=strict", { ca: authority.cert }],
  ])("is encrypted %s", async ([, options, more, auth]) => {
    const { server, value } = await against(options, more, { auth });
    expect([await value(), server.logins[0].isEncrypted]).toEqual([7, true]);
  });

  test.for([
    ["the server has no TLS", {}, "Encrypt=True;TrustServerCertificate=True", {}, /offers no TLS/],
    ["the server has no TLS for ca", {}, "", { ca: authority.cert }, /offers no TLS/],
    ["its certificate is unknown", { tls }, "Encrypt=True", {}, /check ca/],
    [
      "its certificate has another name",
      { tls },
      "HostNameInCertificate=db",
      { ca: authority.cert },
      /ALTNAME/,
    ],
    ["only the server wants TLS", { tls }, "Encrypt=disable", {}, /requires TLS; remove encrypt=disable/],
  ])("is not sent if %s", async ([, options, more, auth, message]) => {
    const { server, read } = await against(options, more, { auth });
    expect([await failureOf(read()), server.logins]).toEqual([expect.stringMatching(message), []]);
  });

  test("with a workload identity sends its token, and gets another when that is refused", async () => {
    onTestFinished(await trustStandIns());
    const entra = await startEntra();
    for (const [name, value] of Object.entries(entra.env)) vi.stubEnv(name, value);
    onTestFinished(() => void [entra.stop(), vi.unstubAllEnvs()]);
    const admit = vi.fn().mockReturnValueOnce(failure(18456, "Login failed. Token is expired."));
    const { server, value } = await against({ tls, admit }, "", { ...AZURE, auth: { ca: authority.cert } });
    expect(await value()).toBe(7);
    expect(server.logins).toMatchObject([...entra.issued.keys()].map((token) => ({ password: "", token })));
    expect([...entra.issued.values()]).toMatchObject(
      Array(2).fill({ scope: "https://database.windows.net/.default" }),
    );
  });
});

describe("parameters", () => {
  const endpointOf = (auth, metadata, more) =>
    prepareTestTrigger(mssql, { metadata: { query, ...metadata }, auth, ...more }).endpoint;

  test.for([
    ["sqlserver://db", { host: "db", port: 1433, encrypt: "optional", trust: true }],
    [
      "sqlserver://a:p%23%3B@db:14?database=d&encrypt=true",
      { user: "a", password: "p#;", port: 14, database: "d", trust: false },
    ],
    ["sqlserver://CORP%5Ca:p@[::1]/SALES", { host: "::1", instance: "SALES", user: "CORP\\a" }],
    [
      "Server=tcp:db,14;Initial Catalog=d;UID=a;PWD=p#1=;Encrypt=yes;",
      { port: 14, database: "d", password: "p#1=", encrypt: "required" },
    ],
    ['data source = db\\SALES ; port=15; password="a;""b"', { host: "db", port: 15, password: 'a;"b' }],
    [
      "odbc:server=db;password={a;}}b};encrypt=strict;TrustServerCertificate=true",
      { password: "a;}b", trust: false },
    ],
    [
      "Server=db;Persist Security Info=False;Encrypt=False;Connection Timeout=30",
      { encrypt: "optional", trust: false },
    ],
  ])("%s is read", ([connectionString, expected]) =>
    expect(endpointOf({ connectionString })).toMatchObject(expected),
  );

  test("the parts may come one by one, and the TriggerAuthentication's win", () =>
    expect(
      endpointOf({ host: "db", password: "p" }, { host: "other", port: "14", username: "a" }),
    ).toMatchObject({
      ...{ host: "db", port: 14, user: "a", password: "p" },
    }));

  test("a workload identity needs a verified connection", () => {
    expect(endpointOf({ host: "db" }, {}, AZURE)).toMatchObject({ encrypt: "required", trust: false });
    expect(() => endpointOf({ connectionString: "server=db;encrypt=disable" }, {}, AZURE)).toThrow(
      "clear text",
    );
  });

  test.for([
    [{}, /or host/],
    [{ connectionString: "sqlserver://app:12#secret@db" }, /percent-encode/],
    [{ connectionString: "server=np:\\\\db\\pipe\\sql" }, /must name a TCP server/],
    [
      { connectionString: "server=db;certificate=/etc/passwd" },
      /certificate in connectionString is not supported/,
    ],
    [
      { connectionString: "server=db;encrypt=disable", ca: "pem" },
      /ca is set, but connectionString asks for/,
    ],
    [{ connectionString: "server=db;encrypt=maybe" }, /for encrypt/],
    [{ host: "169.254.169.254" }, /link-local/],
  ])("%j is refused", ([auth, message]) => expect(() => endpointOf(auth)).toThrow(message));

  test("any connection string gives a target or an error that does not quote it", () => {
    const pieces = ["sqlserver://", "odbc:", "server=", "password=", "s3cret", "db", ...';="{}\\,:@/?# %'];
    const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 14 }).map((all) => all.join(""));
    const isHandled = fc.property(texts, (connectionString) => {
      try {
        endpointOf({ connectionString });
      } catch (error) {
        expect([error.name, error.message.includes("s3cret")]).toEqual(["MetricError", false]);
      }
    });
    fc.assert(isHandled, { seed: 1, numRuns: 2_000 });
  });
});

describe("a readable secondary", () => {
  const state = (...row) => result({ synchronization_state: "int", queue: "int", rate: "int" }, [row]);
  test.for([
    ["that is idle", () => state(1, 0, 0), undefined],
    ["with a little to redo", () => state(2, 900, 100), undefined],
    ["that has not redone anything yet", () => state(1, 4, null), undefined],
    ["that is cut off or suspended", () => state(0, 0, 100), /not synchronizing/],
    ["with much to redo", () => state(1, 3_001, 100), /over 30 s of log to redo/],
    [
      "in Azure SQL Database",
      (sql) => (sql.includes("hadr") ? failure(208, "Invalid object name") : state(0, 0, 0)),
      /not synchronizing/,
    ],
    [
      "whose login may not ask",
      () => Buffer.concat([failure(300, "denied").subarray(0, -13), failure(297, "no")]),
      undefined,
    ],
  ])("%s", async ([, replicaState, cause]) =>
    expect(await (await against({ replicaState })).read()).toEqual({
      samples: [{ value: 7 }],
      lowerBound: cause && expect.stringMatching(cause),
    }),
  );
});
