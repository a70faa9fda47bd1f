// The real MySQL. The trigger logs in with every privilege, so that only the scaler stands in a write's way.
import { execFile } from "node:child_process";
import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { createConnection } from "mysql2/promise";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { mysql } from "../../scalers/mysql/index.js";
import { createAuthority, serverCertificate } from "../lab/certificates.js";
import { folderWith } from "../lab/command.js";
import { replicaTest } from "../lab/mysql.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { programFrom } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

const PASSWORD = "p@ss:w/rd?";
const COUNT_WITH_CURSOR = `CREATE FUNCTION count_digits() RETURNS INT READS SQL DATA BEGIN
  DECLARE total, digit INT DEFAULT 0; DECLARE each_one CURSOR FOR SELECT n FROM digits;
  DECLARE EXIT HANDLER FOR NOT FOUND RETURN total;
  OPEN each_one; LOOP FETCH each_one INTO digit; SET total = total + 1; END LOOP; END`;
let port, admin, authority, files, emptyData;

const dsn = (options = "", password = PASSWORD) => `app:${password}@tcp(127.0.0.1:${port})/shop${options}`;
const open = (query, { auth, metadata, ...rest } = {}) =>
  opened(mysql, { metadata: { query, ...metadata }, auth: { connectionString: dsn(), ...auth }, ...rest });
const value = async (...trigger) => (await open(...trigger)).value();
const ask = async (sql) => (await admin.query({ sql, rowsAsArray: true }))[0];

const mysqld = () => programFrom("mysql-server=9", "mysqld");
const using = (data) => ["--no-defaults", `--user=${userInfo().username}`, `--datadir=${data}`];

/** This takes seconds, so each server starts from a copy. */
async function initialize() {
  const data = join(scratchFolder("mysql"), "data");
  const setUp = ["--skip-log-bin", "--initialize-insecure", "--innodb-flush-method=nosync"];
  await promisify(execFile)(mysqld(), [...using(data), ...setUp]);
  // It holds the server's UUID, and each needs its own.
  rmSync(join(data, "auto.cnf"));
  return data;
}

async function startServer(flags) {
  const [port, home] = [await freePort(), scratchFolder("mysql")];
  cpSync(emptyData, `${home}/data`, { recursive: true });
  const server = startProcess(mysqld(), [
    ...using(`${home}/data`),
    ...[`--port=${port}`, "--bind-address=127.0.0.1", `--socket=${home}/socket`, "--mysqlx=OFF"],
    ...["--skip-name-resolve", ...flags],
  ]);
  const login = { socketPath: `${home}/socket`, user: "root", multipleStatements: true };
  let admin;
  await server.ready(async () => (admin = await createConnection(login)));
  return { port, admin, server };
}

beforeAll(async () => {
  emptyData = await initialize();
  [authority, files] = [await createAuthority("lab"), scratchFolder("files")];
  const { cert, key } = await serverCertificate(authority, ["127.0.0.1"]);
  const home = folderWith({ "cert.pem": cert, "key.pem": key });
  ({ port, admin } = await startServer([
    ...[`--ssl-cert=${home}/cert.pem`, `--ssl-key=${home}/key.pem`, "--skip-log-bin"],
    ...["--local-infile=ON", `--secure-file-priv=${files}`, "--autocommit=OFF"],
  ]));
  await admin.query(`
    SET autocommit = 1; CREATE DATABASE shop; USE shop;
    CREATE USER app IDENTIFIED BY '${PASSWORD}'; GRANT ALL ON *.* TO app;
    CREATE TABLE jobs (queue VARCHAR(20)); INSERT INTO jobs VALUES ('mail'), ('mail'), ('größe');
    CREATE TABLE counter (n INT); INSERT INTO counter VALUES (1);
    CREATE FUNCTION purge_jobs() RETURNS INT BEGIN DELETE FROM jobs; RETURN 1; END;
    SET NAMES utf8mb4 COLLATE utf8mb4_0900_ai_ci;
    CREATE VIEW states AS SELECT CASE WHEN queue = 'mail' THEN 'waiting' END AS state FROM jobs;
    CREATE USER sha IDENTIFIED WITH sha256_password BY '${PASSWORD}'; GRANT SELECT ON shop.* TO sha;
    CREATE TABLE digits (n INT); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    ${COUNT_WITH_CURSOR};
    CREATE PROCEDURE reopen() BEGIN COMMIT; START TRANSACTION READ WRITE; DELETE FROM jobs; COMMIT; END`);
}, 600_000);
afterAll(() => admin?.destroy());

test("logs in with separate fields, and sees each change", async () => {
  const metadata = { host: "127.0.0.1", port: String(port), username: "app", dbName: "shop" };
  const trigger = await opened(mysql, {
    metadata: { ...metadata, query: "SELECT n / 4 FROM counter;" },
    auth: { password: PASSWORD },
  });
  expect(await trigger.value()).toBe(0.25);
  await ask("UPDATE counter SET n = 6");
  expect(await trigger.value()).toBe(1.5);
});

test("an ExternalMetric gets a labelled series for each row", async () => {
  const trigger = await open("SELECT queue, count(*) AS value FROM jobs GROUP BY 1 ORDER BY 2", {
    series: "many",
  });
  expect((await trigger.read()).samples).toEqual([
    { value: 1, labels: { queue: "größe" } },
    { value: 2, labels: { queue: "mail" } },
  ]);
});

test.for([
  "/* waiting? */ WITH q AS (SELECT * FROM jobs) SELECT count(*) FROM q",
  "(SELECT count(*) FROM jobs WHERE queue <> 'into outfile')",
])("reads %s", async (query) => expect(await value(query)).toBe(3));

test.for([
  ["SELECT NULL", /returns NULL/],
  ["SELECT 1 FROM jobs WHERE false", /no row/],
  ["SELECT count(*) FROM jbos", /^FAILED_PRECONDITION .*shop.jbos.*1146/],
])("%s is not 0", async ([query, message]) => expect(await failureOf(value(query))).toMatch(message));

test.for([
  ["DELETE FROM jobs", /must only read/],
  ["DROP TABLE jobs", /must only read/],
  ["OPTIMIZE TABLE jobs", /must only read/],
  ["SELECT purge_jobs()", /must only read/],
  ["SELECT 1 FROM jobs FOR UPDATE", /must only read/],
  ["CALL reopen()", /must only read/],
  ["SET GLOBAL max_connections = 77", /must only read/],
  ["SELECT 1 INTO OUTFILE 'FILES/out'", /must only read/],
  ["SELECT 1 /*! INTO DUMPFILE 'FILES/out' */", /must only read/],
  ["(SELECT 1 UNION SELECT 2 INTO OUTFILE 'FILES/out')", /must only read/],
  ["SELECT 1; DELETE FROM jobs", /error 1064/],
  ["LOAD DATA LOCAL INFILE 'FILES/in' INTO TABLE jobs", /error (1295|1792|3948)/],
])("%s is refused and changes nothing", async ([query, message]) => {
  writeFileSync(join(files, "in"), "loaded\n");
  const connectionString = dsn("?multiStatements=true&allowAllFiles=true&transaction_read_only=0");
  expect(await failureOf(value(query.replace("FILES", files), { auth: { connectionString } }))).toMatch(
    message,
  );
  expect(await ask("SELECT count(*), @@max_connections FROM jobs")).toEqual([[3, 151]]);
  expect(existsSync(join(files, "out"))).toBe(false);
});

test("a function's cursor sees all its rows", async () =>
  expect(await value("SELECT count_digits()")).toBe(10));

test.for(["?charset=utf8mb4&collation=utf8mb4_0900_ai_ci", "?charset=utf8mb4,utf8"])(
  "%s decides how text compares",
  async (options) => {
    const auth = { connectionString: dsn(options) };
    expect(await value("SELECT count(*) FROM states WHERE state = 'waiting'", { auth })).toBe(2);
  },
);

test.for(["", "?tls=skip-verify"])("a sha256_password user logs in with '%s'", async (options) => {
  expect(await value("SELECT 1", { auth: { connectionString: dsn(options).replace("app", "sha") } })).toBe(1);
});

test("a long answer is cut off after the rows that are needed", async () => {
  const million = "FROM digits a, digits b, digits c, digits d, digits e, digits f LIMIT 1000000";
  let received = 0;
  const account = { charge: (bytes) => (received += bytes), takeTurn: async () => {} };
  const trigger = await open(`SELECT 7 ${million}`);
  expect([await trigger.value({ account }), await trigger.value({ account })]).toEqual([7, 7]);
  expect(received).toBeLessThan(300_000);
  const labelled = async (columns) =>
    failureOf((await open(`SELECT ${columns} ${million}`, { series: "many" })).read());
  expect(await labelled("a.n, 7 AS value")).toMatch(/limit of 10000 rows/);
  const nulls = Array.from({ length: 500 }, (_, n) => `NULL AS c${n}`);
  expect(await labelled(`${nulls}, 7 AS value`)).toMatch(/limit of 200000 cells/);
});

test("the server ends a slow query", async () => {
  const slow = value("SELECT count(*) FROM jobs WHERE SLEEP(30) = 0", { metadata: { timeout: "3s" } });
  expect(await failureOf(slow)).toMatch(/^UNAVAILABLE .*3024/);
});

test("keeps its connection, and replaces one that the server has ended", async () => {
  const trigger = await open("SELECT CONNECTION_ID()");
  const id = await trigger.value();
  expect(await trigger.value()).toBe(id);
  await ask(`KILL ${id}`);
  expect(await trigger.value()).toBeGreaterThan(id);
});

test("sets session variables", async () => {
  const connectionString = dsn("?parseTime=true&time_zone=%27%2B02:00%27");
  expect(await value("SELECT @@time_zone = '+02:00'", { auth: { connectionString } })).toBe(1);
});

test("TLS is as the connection string says", async () => {
  const query =
    "SELECT variable_value <> '' FROM performance_schema.session_status WHERE variable_name = 'Ssl_cipher'";
  const encrypted = (options, ca) =>
    value(query, { auth: { connectionString: dsn(options), ...(ca && { ca }) } });
  expect(await encrypted("")).toBe(0);
  expect(await encrypted("?tls=true", authority.cert)).toBe(1);
  expect(await encrypted("?tls=skip-verify")).toBe(1);
  expect(await failureOf(encrypted("?tls=true"))).toMatch(/VERIFY|CERT/);
  expect(await encrypted("", authority.cert)).toBe(1);
  await ask("SET GLOBAL require_secure_transport = ON");
  expect(await failureOf(encrypted(""))).toMatch(/3159.*set tls=true/);
  await ask("SET GLOBAL require_secure_transport = OFF");
  await ask(
    "SET GLOBAL ssl_cert = '', GLOBAL ssl_key = '', GLOBAL ssl_ca = ''; ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR",
  );
  expect(await encrypted("?tls=preferred")).toBe(0);
  expect(await failureOf(encrypted("?tls=skip-verify"))).toMatch(/does not offer TLS; .* connectionString/);
});

test("a wrong password is named, and not quoted", async () => {
  const failure = await failureOf(value("SELECT 1", { auth: { connectionString: dsn("", "mistaken") } }));
  expect(failure).toMatch(/^FAILED_PRECONDITION .*check the user and password/);
  expect(failure).not.toContain("mistaken");
});

replicaTest((id) => startServer([`--server-id=${id}`, "--performance-schema=OFF"]), {
  monitor: "REPLICATION CLIENT",
  follow: (port) => `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ${port},
    SOURCE_USER = 'copier', SOURCE_PASSWORD = 'pw', SOURCE_SSL = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 999`,
  delay: (seconds) => `CHANGE REPLICATION SOURCE TO SOURCE_DELAY = ${seconds}`,
  backdate: (seconds) => `SET timestamp = UNIX_TIMESTAMP() - ${seconds}`,
  start: "START REPLICA",
  stop: "STOP REPLICA",
});

test(
  "a group's member gives a lower bound only while it is not in step with it",
  { timeout: 300_000 },
  async () => {
    const flags = (id) => [
      ...[`--server-id=${id}`, "--gtid-mode=ON", "--enforce-gtid-consistency", "--report-host=127.0.0.1"],
      "--plugin-load-add=group_replication.so",
    ];
    const [first, second] = await Promise.all([startServer(flags(21)), startServer(flags(22))]);
    for (const { port, admin, server } of [first, second]) {
      onTestFinished(() => [admin.destroy(), server.signal("SIGKILL")]);
      // The other communication stack would listen on every interface.
      await admin.query(`SET sql_log_bin = 0;
      CREATE DATABASE copied; CREATE TABLE copied.jobs (n INT PRIMARY KEY);
      CREATE USER copier IDENTIFIED BY 'pw', plain IDENTIFIED BY 'pw', monitor IDENTIFIED BY 'pw';
      GRANT GROUP_REPLICATION_STREAM, CONNECTION_ADMIN ON *.* TO copier; GRANT SELECT ON copied.* TO plain, monitor;
      GRANT REPLICATION CLIENT ON *.* TO plain, monitor;
      GRANT SELECT ON performance_schema.replication_group_members TO monitor; SET sql_log_bin = 1;
      SET GLOBAL group_replication_group_name = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa',
        GLOBAL group_replication_communication_stack = MYSQL, GLOBAL group_replication_ssl_mode = REQUIRED,
        GLOBAL group_replication_local_address = '127.0.0.1:${port}',
        GLOBAL group_replication_group_seeds = '127.0.0.1:${first.port}',
        GLOBAL group_replication_bootstrap_group = ${port === first.port ? "ON" : "OFF"},
        GLOBAL group_replication_exit_state_action = READ_ONLY,
        GLOBAL group_replication_member_expel_timeout = 3600, GLOBAL group_replication_recovery_use_ssl = ON,
        GLOBAL group_replication_recovery_reconnect_interval = 1, GLOBAL group_replication_recovery_retry_count = 999`);
    }
    const as = (user) =>
      open("SELECT count(*) FROM jobs", {
        auth: { connectionString: `${user}:pw@tcp(127.0.0.1:${second.port})/copied` },
      });
    const [monitor, plain] = [await as("monitor"), await as("plain")];
    let minutes = 0;
    const later = { now: () => 60_000 * ++minutes };
    async function reads(value, cause) {
      const samples = [{ value }];
      await expect
        .poll(() => monitor.read(later), { timeout: 60_000, interval: 100 })
        .toEqual({ samples, lowerBound: cause && expect.stringMatching(cause) });
      expect(await plain.read(later)).toEqual({ samples });
    }
    const JOIN = "START GROUP_REPLICATION USER = 'copier', PASSWORD = 'pw'";
    await reads(0);
    // So a member is after a restart, until it rejoins.
    await second.admin.query("SET GLOBAL super_read_only = 1");
    await reads(0, /has left its replication group/);

    // It joins, but may not yet fetch what it has missed.
    await first.admin.query(`${JOIN}; SET GLOBAL group_replication_bootstrap_group = OFF`);
    await until("the first takes writes", () => first.admin.query("INSERT INTO copied.jobs VALUES (1)"));
    await second.admin.query(JOIN);
    await reads(0, /still catching up/);
    await first.admin.query("GRANT REPLICATION SLAVE ON *.* TO copier");
    await reads(1);

    first.server.signal("SIGSTOP");
    await reads(1, /cannot reach a majority/);
    first.server.signal("SIGCONT");
    await reads(1);

    await second.admin.query(
      "SET GLOBAL super_read_only = 0; SET sql_log_bin = 0; INSERT INTO copied.jobs VALUES (2)",
    );
    await first.admin.query("INSERT INTO copied.jobs VALUES (2), (3)");
    await reads(2, /dropped out .* with an error/);
    await second.admin.query("STOP GROUP_REPLICATION");
    await reads(2, /has left its replication group/);

    // It takes writes, and then follows a source as an ordinary replica.
    await second.admin.query("SET GLOBAL super_read_only = 0; DELETE FROM copied.jobs WHERE n = 2");
    await reads(1);
    await second.admin.query(`SET GLOBAL super_read_only = 1;
    CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ${first.port}, SOURCE_USER = 'copier',
    SOURCE_PASSWORD = 'pw', SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1; START REPLICA`);
    await reads(3);
  },
);
