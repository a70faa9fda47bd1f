import { once } from "node:events";
import { connect, createServer } from "node:net";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startFaultyBackend } from "../../scalers/contract/faulty-backend.js";
import { prepareTestTrigger } from "../../scalers/contract/harness.js";
import { postgresql } from "../../scalers/postgresql/index.js";
import { startPostgres } from "../lab/postgres.js";
import { freePort } from "../lab/ports.js";
import { startRelay } from "../lab/relay.js";
import { failureOf, opened } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

const AWKWARD = String.raw`a b'c\d@#%`;
let postgres;

beforeAll(async () => {
  postgres = await startPostgres({
    hba: [
      "host all kerberos 127.0.0.1/32 gss",
      "host all old 127.0.0.1/32 md5",
      "host replication all 127.0.0.1/32 scram-sha-256",
    ],
  });
  await postgres.sql(`
    CREATE TABLE jobs (id serial, queue text);
    INSERT INTO jobs (queue) SELECT CASE WHEN n <= 4 THEN 'mail' ELSE 'video' END FROM generate_series(1, 904) n;
    CREATE SCHEMA tenant;
    CREATE TABLE tenant.jobs AS SELECT 1;
    CREATE USER app PASSWORD $$${AWKWARD}$$;
    CREATE USER kerberos;
    SET password_encryption = md5;
    CREATE USER old PASSWORD 'digest'`);
});

const open = (query, { connection = postgres.url, series = "one", ...metadata } = {}) =>
  opened(postgresql, { series, metadata: { query, ...metadata }, auth: { connection } });
const valueOf = async (query, options) => (await open(query, options)).value();
const noneLeft = () => until("every connection has closed", async () => (await postgres.connections()) === 0);

/** Another trigger's read on the client of `shared`, as the host does for equal endpoints. */
function readOn(shared, text) {
  const query = { ...shared.prepared.query, text };
  return postgresql.read(shared.client, query, {
    signal: AbortSignal.timeout(20_000),
    timeoutMs: 20_000,
    now: Date.now,
    remember: (_name, create) => create(),
  });
}

describe("values", () => {
  test.each([
    ["SELECT count(*) FROM jobs", 904],
    ["SELECT count(*) FROM jobs;\r\n-- all of them", 904],
    ["SELECT 0.75::numeric", 0.75],
    ["SELECT -3", -3],
    ["SELECT 40000000000000000::bigint", 4e16],
    ["SELECT 2e19::float8", 2e19],
    ["SELECT ' 12 '::text", 12],
    ["SELECT extract(epoch FROM interval '90 s')", 90],
    ["VALUES (7), (8)", 7],
    ["SELECT generate_series(5, 10000000000)", 5],
    ["SELECT length('größe $1 %s')", 11],
  ])("%s", async (query, value) => expect(await valueOf(query)).toBe(value));

  test.each([
    ["SELECT sum(id) FROM jobs WHERE false", /^FAILED_PRECONDITION .*NULL.*COALESCE/],
    ["SELECT id FROM jobs WHERE false", /no row.*COALESCE/],
    ["SELECT 1, 2", /2 columns/],
    ["SELECT 'NaN'::float8", /not a finite number/],
    ["SELECT ''", /not a finite number/],
    ["SELECT true", /not a finite number/],
    ["SELECT interval '90 s'", /extract\(epoch/],
    ["-- nothing", /no column/],
    ["COPY jobs TO STDOUT", /no column/],
    ["SELECT * FROM jbos", /^FAILED_PRECONDITION .*"jbos" does not exist \(SQLSTATE 42P01\)/],
    ["SELECT repeat('7', 20000000)", /^RESOURCE_EXHAUSTED .*1 MiB/],
  ])("%s is an error", async (query, message) => expect(await failureOf(valueOf(query))).toMatch(message));

  test("an ExternalMetric gets a series for each row", async () => {
    const query = "SELECT queue, count(*) AS value, NULL AS tier FROM jobs GROUP BY queue ORDER BY queue";
    expect((await (await open(query, { series: "many" })).read()).samples).toEqual([
      { value: 4, labels: { queue: "mail" } },
      { value: 900, labels: { queue: "video" } },
    ]);
  });

  test.each([
    ["SELECT queue, count(*) FROM jobs GROUP BY 1", /AS value/],
    ["SELECT queue, id AS value FROM jobs", /same labels/],
    ["SELECT 1 AS value, 2 AS value", /one name/],
    ["SELECT 'a' AS queue, NULL AS value", /COALESCE/],
    ["SELECT queue, id AS value FROM jobs WHERE false", /no row.*COALESCE/],
    ["SELECT generate_series(1, 10000000000) AS n, 1 AS value", /^RESOURCE_EXHAUSTED .*10000 rows/],
  ])("in an ExternalMetric, %s is an error", async (query, message) => {
    expect(await failureOf(valueOf(query, { series: "many" }))).toMatch(message);
  });

  test("the limit on bytes applies to each answer, not to the connection", async () => {
    const trigger = await open("SELECT repeat('x', 3000000) AS label, pg_backend_pid() AS value", {
      series: "many",
    });
    const first = await trigger.value();
    for (let read = 0; read < 3; read++) expect(await trigger.value()).toBe(first);
  });
});

test.each([
  "DELETE FROM jobs RETURNING id",
  "WITH gone AS (DELETE FROM jobs RETURNING id) SELECT count(*) FROM gone",
  "COMMIT; DELETE FROM jobs RETURNING id",
  "SET TRANSACTION READ WRITE; DELETE FROM jobs RETURNING id",
  "DO $$ BEGIN COMMIT; DELETE FROM jobs; END $$",
  "DO $$ BEGIN PERFORM set_config('transaction_read_only', 'off', true); DELETE FROM jobs; END $$",
  "SELECT nextval('jobs_id_seq')",
])("does not write: %s", async (query) => {
  expect(await failureOf(valueOf(query))).toMatch(
    /^FAILED_PRECONDITION .*SQLSTATE (25006|25001|42601|2D000)/,
  );
  expect(await postgres.sql("SELECT count(*)::int FROM jobs")).toEqual([{ count: 904 }]);
});

describe("logging in", () => {
  const quoted = `'${AWKWARD.replace(/['\\]/g, "\\$&")}'`;
  const superuser = "user=postgres password=lab-password";

  test.each([
    ["a URL", (port) => `postgresql://app:${encodeURIComponent(AWKWARD)}@localhost:${port}/postgres`],
    ["keywords", (port) => `host = 127.0.0.1 port=${port}\r\nuser=app password=${quoted} dbname=postgres\n`],
    ["an MD5 password", (port) => `postgres://old:digest@127.0.0.1:${port}/postgres`],
  ])("with %s", async (_name, connection) => {
    expect(await valueOf("SELECT 1", { connection: connection(postgres.port) })).toBe(1);
  });

  test("with separate fields", async () => {
    const fields = { host: "127.0.0.1", port: String(postgres.port), userName: "app", dbName: "postgres" };
    const metadata = { query: "SELECT 1", ...fields, sslmode: "disable", passwordFromEnv: "PASSWORD" };
    expect(await (await opened(postgresql, { metadata, env: { PASSWORD: AWKWARD } })).value()).toBe(1);
  });

  test.each([
    [
      "user=app password=wr0ng",
      /^FAILED_PRECONDITION cannot connect to 127.*"app" \(SQLSTATE 28P01\); check/,
    ],
    ["user=app", /asks for a password, and the trigger has none/],
    [`${superuser} dbname=shop`, /"shop" does not exist/],
    [`${superuser} sslmode=require`, /does not offer TLS/],
    [`${superuser} channel_binding=require`, /channel_binding=require needs TLS/],
    [`${superuser} schema=public`, /unrecognized configuration parameter "schema"/],
    [`${superuser} target_session_attrs=standby`, /it is not standby/],
    [`${superuser} target_session_attrs=read-only`, /it is not read-only/],
    ["user=kerberos", /GSSAPI that is not supported/],
  ])("fails for %s", async (rest, message) => {
    const connection = `host=127.0.0.1 port=${postgres.port} ${rest}`;
    expect(await failureOf(valueOf("SELECT 1", { connection }))).toMatch(message);
  });

  test.each(["primary", "read-write", "prefer-standby"])("a primary will do for %s", async (kind) => {
    expect(await valueOf("SELECT 1", { connection: `${postgres.url}?target_session_attrs=${kind}` })).toBe(1);
  });

  test.each(["search_path=tenant", "options=-c%20search_path%3Dtenant"])("applies %s", async (parameter) => {
    expect(await valueOf("SELECT count(*) FROM jobs", { connection: `${postgres.url}?${parameter}` })).toBe(
      1,
    );
  });

  test("takes nothing from the server's PG* variables", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const variables = {
      PGPASSWORD: "lab-password",
      PGOPTIONS: "-c search_path=tenant",
      PGSSLMODE: "require",
      PGSSLNEGOTIATION: "direct",
      PGREPLICATION: "true",
      PGDATABASE: "template1",
    };
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    const address = `host=127.0.0.1 port=${postgres.port}`;
    expect(await valueOf("SELECT count(*) FROM jobs", { connection: `${address} ${superuser}` })).toBe(904);
    expect(await failureOf(valueOf("SELECT 1", { connection: `${address} user=postgres` }))).toMatch(
      /has none/,
    );
  });

  test("passes over a refusing and a silent host", async () => {
    const silent = await startFaultyBackend("hangs", "");
    onTestFinished(() => silent.stop());
    const servers = `host=127.0.0.1,127.0.0.1,127.0.0.1 port=${await freePort()},${silent.port},${postgres.port}`;
    expect(await valueOf("SELECT 1", { connection: `${servers} ${superuser}`, timeout: "6s" })).toBe(1);
    expect(silent.accepted).toBe(1);
  });
});

describe("connections", () => {
  test("stay flat through edits and failing queries, then drop to 0", async () => {
    await noneLeft();
    const shared = await open("SELECT pg_backend_pid()");
    const pid = await shared.value();
    for (let edit = 0; edit < 20; edit++) {
      expect((await readOn(shared, `SELECT ${edit}`)).samples).toEqual([{ value: edit }]);
      expect(await failureOf(readOn(shared, `SELECT ${edit} / 0`))).toMatch(/division by zero/);
    }
    expect(await shared.value()).toBe(pid);
    expect(await postgres.connections()).toBe(1);
    await shared.close();
    await noneLeft();
  });

  test("500 triggers have one endpoint, and four connections serve them", async () => {
    const queries = Array.from({ length: 500 }, (_, index) => `SELECT pg_backend_pid() -- ${index}`);
    const endpoints = queries.map((query) => {
      const prepared = prepareTestTrigger(postgresql, {
        metadata: { query },
        auth: { connection: postgres.url },
      });
      return JSON.stringify(prepared.endpoint);
    });
    expect(new Set(endpoints).size).toBe(1);

    const shared = await open("SELECT 1");
    const pids = new Set();
    const work = async () => {
      while (queries.length > 0) pids.add((await readOn(shared, queries.pop())).samples[0].value);
    };
    await Promise.all(Array.from({ length: postgresql.concurrency }, work));
    expect(pids.size).toBe(4);
  });

  test("the server itself ends a slow query, whatever the connection string asks for", async () => {
    const trigger = await open("SELECT 1 FROM pg_sleep(600)", {
      connection: `${postgres.url}?statement_timeout=0`,
    });
    await readOn(trigger, "SELECT 1");
    const failure = await failureOf(trigger.read({ timeoutMs: 200, signal: AbortSignal.timeout(20_000) }));
    expect(failure).toMatch(/^UNAVAILABLE .*statement timeout \(SQLSTATE 57014\)/);
    expect((await readOn(trigger, "SELECT 2")).samples).toEqual([{ value: 2 }]);
  });

  test("abandoned reads do not add up on the server", async () => {
    await noneLeft();
    const trigger = await open("SELECT 1 FROM pg_sleep(600)");
    const abort = new AbortController();
    const abandoned = Array.from({ length: 4 }, () => failureOf(trigger.read({ signal: abort.signal })));
    const sleeping = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    const pids = await until("four queries run", async () => {
      const rows = await postgres.sql(`SELECT pid ${sleeping}`);
      return rows.length === 4 && rows.map(({ pid }) => pid);
    });
    abort.abort();
    await Promise.all(abandoned);

    const next = readOn(trigger, "SELECT pg_backend_pid()");
    await postgres.sql(`SELECT pg_cancel_backend(pid) ${sleeping}`);
    expect(pids).toContain((await next).samples[0].value);
  });

  test("one that is killed in mid-query, and a restart, need no new client", async () => {
    const trigger = await open("SELECT count(*) FROM jobs");
    expect(await failureOf(readOn(trigger, "SELECT pg_terminate_backend(pg_backend_pid())::int"))).toMatch(
      /57P01/,
    );
    expect(await trigger.value()).toBe(904);
    await postgres.stop();
    expect(await failureOf(trigger.read())).toMatch(/^UNAVAILABLE .*ECONNREFUSED/);
    await postgres.start();
    expect(await trigger.value()).toBe(904);
  });

  const through = (port) => postgres.url.replace(`:${postgres.port}`, `:${port}`);

  async function throughRelay(query) {
    const relay = { flights: 0, cutNext: false };
    const server = createServer((client) => {
      const upstream = connect(postgres.port, "127.0.0.1");
      for (const [from, to] of [
        [client, upstream],
        [upstream, client],
      ]) {
        from.on("error", () => {}).on("close", () => to.destroy());
      }
      upstream.pipe(client);
      client.on("data", (chunk) => {
        relay.flights++;
        if (relay.cutNext) client.resetAndDestroy();
        else upstream.write(chunk);
        relay.cutNext = false;
      });
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return { relay, trigger: await open(query, { connection: through(server.address().port) }) };
  }

  test("a read is one round trip, and a primary is asked once a minute whether it still is one", async () => {
    const { relay, trigger } = await throughRelay("SELECT 1");
    await trigger.read({ now: () => 0 });
    relay.flights = 0;
    for (let read = 1; read <= 12; read++) await trigger.read({ now: () => read * 5_000 });
    expect(relay.flights).toBe(13);
  });

  test("an idle one that a gateway has forgotten fails no read", async () => {
    const { relay, trigger } = await throughRelay("SELECT pg_backend_pid()");
    const first = await trigger.value();
    relay.cutNext = true;
    expect(await trigger.value()).not.toBe(first);
  });

  test("one that falls silent is replaced", async () => {
    const relay = await startRelay(() => postgres.port);
    onTestFinished(() => relay.refuse());
    const trigger = await open("SELECT 1", { connection: through(relay.port) });
    await trigger.read();
    relay.silence();
    await relay.recover();
    const failure = await failureOf(trigger.read({ timeoutMs: 10, signal: AbortSignal.timeout(20_000) }));
    expect(failure).toMatch(/^UNAVAILABLE .*stopped answering/);
    expect(await trigger.value()).toBe(1);
  });

  test("hold nothing that PgBouncer in transaction mode would refuse or mix up", async () => {
    await noneLeft();
    const trigger = await open("SELECT length(set_config('work_mem', '77MB', false))", { series: "many" });
    await trigger.read();
    await failureOf(readOn(trigger, "SELECT 1 / 0"));
    const states = "SELECT state FROM pg_stat_activity WHERE application_name = 'plimsoll'";
    expect(await postgres.sql(states)).toEqual([{ state: "idle" }]);

    const { samples } = await readOn(
      trigger,
      `SELECT name, source, 0 AS value FROM pg_settings WHERE source IN ('client', 'session') AND name !~ '^transaction'
       UNION SELECT name, 'prepared', 0 FROM pg_prepared_statements ORDER BY 1`,
    );
    expect(samples.map(({ labels }) => `${labels.name}: ${labels.source}`)).toEqual([
      "application_name: client",
      "client_encoding: client",
      // Set for the transaction that is looking.
      "statement_timeout: session",
    ]);
  });
});

test("listeners share one connection, hear their own channel, learn of its loss, and leave none behind", async () => {
  await noneLeft();
  const { client } = await open("SELECT 1");
  function listen(channel) {
    const stop = new AbortController();
    const listener = { changes: 0, stop: () => stop.abort() };
    const ended = postgresql.listen(client, channel, {
      signal: stop.signal,
      onChange: () => listener.changes++,
    });
    return Object.assign(listener, { ended: ended.catch((error) => error.message) });
  }
  const odd = 'Odd"; DROP TABLE jobs; --';
  const all = [listen("jobs"), listen("jobs"), listen(odd)];
  const heard = (counts) =>
    until(`they have heard ${counts}`, () => all.map(({ changes }) => changes).join() === counts);
  await heard("1,1,1");
  expect(await postgres.connections()).toBe(1);
  await postgres.sql("NOTIFY jobs");
  await heard("2,2,1");
  all[0].stop();
  await postgres.sql("SELECT pg_notify('jobs', ''), pg_notify($1, '')", [odd]);
  await heard("2,3,2");

  await postgres.sql(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'plimsoll'",
  );
  expect(await all[1].ended).toMatch(/^cannot listen on notifyChannel: .*lost/);
  const again = listen("jobs");
  await until("it listens again", () => again.changes === 1);
  again.stop();
  await noneLeft();
});

describe("a standby", () => {
  let standby, link;
  let minutes = 0;
  // By this clock the last commit is always old, and every verdict has expired.
  const later = { now: () => Date.now() + 60_000 * ++minutes };
  const openAs = (user, query = "SELECT count(*) FROM copied") =>
    open(query, { connection: `postgres://${user}:pw@127.0.0.1:${standby.port}/postgres` });
  const add = () => postgres.sql("INSERT INTO copied VALUES (1)");
  const count = async (server) => (await server.sql("SELECT count(*)::int FROM copied"))[0].count;
  const caughtUp = () =>
    until("it has caught up", async () => (await count(standby)) === (await count(postgres)));
  const reads = (trigger, expected) =>
    expect.poll(() => trigger.read(later), { timeout: 20_000 }).toEqual(expected);

  beforeAll(async () => {
    await postgres.sql(`CREATE TABLE copied (n int);
      CREATE USER plain PASSWORD 'pw'; CREATE USER monitor PASSWORD 'pw' IN ROLE pg_monitor;
      GRANT SELECT ON copied TO plain, monitor`);
    link = await startRelay(() => postgres.port);
    const standbyOf = postgres.url.replace(`:${postgres.port}/`, `:${link.port}/`);
    standby = await startPostgres({ standbyOf, settings: { wal_retrieve_retry_interval: "100ms" } });
    return () => standby.stop().then(link.refuse);
  });

  test.each(["plain", "monitor"])(
    "gives %s a lower bound only while it is cut off or behind",
    async (user) => {
      const trigger = await openAs(user);
      await add();
      await caughtUp();
      const value = await count(postgres);
      await reads(trigger, { samples: [{ value }] });

      link.refuse();
      await add();
      await reads(trigger, {
        samples: [{ value }],
        lowerBound: "the standby is not connected to its primary",
      });
      const busyPods = await openAs(user, "SELECT 'a' AS pod, 1 AS value WHERE false");
      await expect
        .poll(() => failureOf(busyPods.read(later)))
        .toMatch(/^UNAVAILABLE .*no row, and the standby is not/);
      await link.recover();
      await reads(trigger, { samples: [{ value: value + 1 }] });

      await standby.sql("SELECT pg_wal_replay_pause()");
      const isPaused = async () =>
        (await standby.sql("SELECT pg_get_wal_replay_pause_state() = 'paused' AS is"))[0].is;
      await until("it has paused", isPaused);
      await add();
      const behind = {
        samples: [{ value: value + 1 }],
        lowerBound: expect.stringMatching(/WAL left to replay/),
      };
      await reads(trigger, behind);
      // So it is on a first read, as after a restart. But a lag of seconds is usual.
      expect(await (await openAs(user)).read(later)).toEqual(behind);
      const [{ at }] = await standby.sql("SELECT pg_last_xact_replay_timestamp() AS at");
      expect(await (await openAs(user)).read({ now: () => +at + 29_000 })).toEqual({
        samples: behind.samples,
      });
      await standby.sql("SELECT pg_wal_replay_resume()");
      await reads(trigger, { samples: [{ value: value + 2 }] });
    },
  );

  test.each([
    [
      "refuses to tell",
      "REVOKE SELECT ON pg_stat_wal_receiver FROM PUBLIC",
      "GRANT SELECT ON pg_stat_wal_receiver TO PUBLIC",
    ],
    [
      "looks like Aurora",
      "CREATE FUNCTION aurora_version() RETURNS int RETURN 1",
      "DROP FUNCTION aurora_version",
    ],
  ])("that %s is read as it is", async (_name, change, undo) => {
    await postgres.sql(change);
    onTestFinished(() => link.recover().then(() => postgres.sql(undo)));
    await add();
    await caughtUp();
    link.refuse();
    await until(
      "it is cut off",
      async () => (await standby.sql("SELECT FROM pg_stat_wal_receiver")).length === 0,
    );
    expect(await (await openAs("plain", "SELECT 7")).read(later)).toEqual({ samples: [{ value: 7 }] });
  });
});

describe("a logical subscriber", () => {
  let publisher, subscriber, link;
  const openAs = (query, { port } = subscriber) =>
    open(query, { connection: `postgres://plain:pw@127.0.0.1:${port}/postgres` });
  // A new connection has no verdict yet.
  async function readOnce(query, context, server) {
    const trigger = await openAs(query, server);
    return trigger.read(context).finally(trigger.close);
  }
  const measured = (value, cause) => ({
    samples: [{ value }],
    lowerBound: cause && expect.stringMatching(cause),
  });
  const COUNT = "SELECT count(*) FROM fed";
  const reads = (...expected) =>
    expect.poll(() => readOnce(COUNT), { timeout: 30_000 }).toEqual(measured(...expected));
  const after = (seconds) => ({ now: () => Date.now() + seconds * 1000 });
  async function changed(change, undo) {
    await subscriber.sql(change);
    onTestFinished(() => subscriber.sql(undo).then(() => reads(1)));
  }
  const disable = () => changed("ALTER SUBSCRIPTION feed DISABLE", "ALTER SUBSCRIPTION feed ENABLE");

  beforeAll(async () => {
    [publisher, subscriber] = await Promise.all([
      startPostgres({ settings: { wal_level: "logical" } }),
      startPostgres({
        hba: ["host replication all 127.0.0.1/32 scram-sha-256"],
        settings: { wal_retrieve_retry_interval: "100ms" },
      }),
    ]);
    link = await startRelay(() => publisher.port);
    await publisher.sql(`CREATE TABLE fed (n int PRIMARY KEY); INSERT INTO fed VALUES (1);
      CREATE TABLE late AS SELECT 1 AS n; CREATE PUBLICATION feed FOR TABLE fed`);
    await subscriber.sql(`CREATE TABLE fed (n int PRIMARY KEY) PARTITION BY RANGE (n);
      CREATE TABLE part PARTITION OF fed DEFAULT; CREATE VIEW seen AS TABLE fed;
      CREATE FUNCTION counted() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN (${COUNT}); END';
      CREATE TABLE own AS SELECT 1 AS n; CREATE TABLE late (n int CONSTRAINT refuses CHECK (n < 0));
      CREATE USER plain PASSWORD 'pw'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO plain`);
    const url = publisher.url.replace(`:${publisher.port}/`, `:${link.port}/`);
    await subscriber.sql(`CREATE SUBSCRIPTION feed CONNECTION '${url}' PUBLICATION feed`);
    const ready = "SELECT FROM pg_subscription_rel WHERE srsubstate = 'r'";
    await until("it has copied", async () => (await subscriber.sql(ready)).length > 0);
    return () => subscriber.stop().then(link.refuse).then(publisher.stop);
  });

  test("gives a lower bound only while it is cut off, on a connection that it keeps", async () => {
    const trigger = await openAs(COUNT);
    let asked = 0;
    // Each read is 5 s later than the last, so that it asks again, but no silence is too long.
    const kept = (...expected) =>
      expect
        .poll(() => trigger.read({ now: () => 5_000 * ++asked }), { timeout: 30_000 })
        .toEqual(measured(...expected));
    await kept(1);
    // The next worker hangs while it connects.
    link.silence();
    link.cut();
    await until("a worker connects", () => link.connections() > 0);
    await publisher.sql("INSERT INTO fed VALUES (2)");
    await kept(1, /^the subscription feed is not receiving/);
    link.refuse();
    await reads(1, /is not receiving/);
    await link.recover();
    await kept(2);
    await publisher.sql("DELETE FROM fed WHERE n = 2");
    await kept(1);
  });

  test("may be silent until 30 s after its ping is due, or for ever if it sends none", async () => {
    const heardAt = async () =>
      +(await subscriber.sql("SELECT max(last_msg_receipt_time) AS at FROM pg_stat_subscription"))[0].at;
    const at = await heardAt();
    expect(await readOnce(COUNT, { now: () => at + 59_000 })).toEqual(measured(1));
    expect(await readOnce(COUNT, after(120))).toEqual(measured(1, /has stalled/));
    await subscriber.sql("ALTER SYSTEM SET wal_receiver_timeout = 0");
    await subscriber.sql("SELECT pg_reload_conf()");
    await expect.poll(() => readOnce(COUNT, after(3600)), { timeout: 30_000 }).toEqual(measured(1));
  });

  test("that is disabled says what to do, but only to a query that reads its tables", async () => {
    await disable();
    for (const query of [COUNT, "TABLE seen", "TABLE part", "SELECT counted()"])
      expect(await readOnce(query), query).toEqual(measured(1, /feed is disabled; enable it, or drop it/));
    expect(await readOnce("SELECT count(*) FROM own")).toEqual(measured(1));
    expect(await failureOf(readOnce("SELECT n FROM fed WHERE n = 0"))).toMatch(/^UNAVAILABLE .*no row, and/);
    for (const query of ["SET work_mem = 64", "-- nothing"])
      expect(await failureOf(readOnce(query)), query).toMatch(/no column/);
  });

  test("gives a lower bound for a table that it has yet to copy", async () => {
    const query = "SELECT count(*) FROM late";
    await publisher.sql("ALTER PUBLICATION feed ADD TABLE late");
    await subscriber.sql("ALTER SUBSCRIPTION feed REFRESH PUBLICATION");
    expect(await readOnce(query)).toEqual(measured(0, /not finished copying/));
    await reads(1);
    await subscriber.sql("ALTER TABLE late DROP CONSTRAINT refuses");
    await expect.poll(() => readOnce(query), { timeout: 30_000 }).toEqual(measured(1));
  });

  test.each(["pg_subscription_rel", "pg_locks"])("that hides %s is read as it is", async (view) => {
    await changed(`REVOKE SELECT ON ${view} FROM PUBLIC`, `GRANT SELECT ON ${view} TO PUBLIC`);
    await disable();
    expect(await readOnce(COUNT)).toEqual(measured(1));
  });

  test("does not make its own standby stale, where no worker runs", async () => {
    const standby = await startPostgres({ standbyOf: subscriber.url });
    onTestFinished(standby.stop);
    await expect.poll(() => readOnce(COUNT, {}, standby), { timeout: 30_000 }).toEqual(measured(1));
  });
});

test("a count that runs out of time gives a lower bound from then on, until it is quick again", async () => {
  // Past its first rows it waits for an hour.
  await postgres.sql(`CREATE TABLE backlog AS SELECT generate_series(1, 600) AS id;
    CREATE VIEW slow AS SELECT id FROM backlog WHERE CASE WHEN id <= 500 THEN true ELSE pg_sleep(3600) IS NULL END`);
  const { read } = await open("select COUNT(*) as waiting\r\nfrom slow -- all\n;", { timeout: "3s" });
  await expect(read()).rejects.toThrow();
  await expect
    .poll(read, { timeout: 20_000 })
    .toEqual({ samples: [{ value: 100 }], lowerBound: expect.stringMatching(/runs out of time/) });
  await postgres.sql("DELETE FROM backlog WHERE id > 123");
  expect(await read({ timeoutMs: 20_000 })).toEqual({ samples: [{ value: 123 }] });
});
