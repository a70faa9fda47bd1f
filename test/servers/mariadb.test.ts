// Debian's MariaDB. It announces itself as MySQL 8, as ProxySQL does whatever is behind it.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { userInfo } from "node:os";
import { createConnection } from "mysql2/promise";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { mysql } from "../../scalers/mysql/index.js";
import { replicaTest } from "../lab/mysql.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { debianFiles } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";

const PASSWORD = "p@ss:wörd";
let port, admin;

async function value(query, { login = `app:${PASSWORD}`, at = port, ...metadata } = {}) {
  const auth = { connectionString: `${login}@tcp(127.0.0.1:${at})/shop` };
  return (await opened(mysql, { metadata: { query, ...metadata }, auth })).value();
}

async function startServer(flags = []) {
  const root = debianFiles("mariadb-server-core", "mariadb-server", "liburing2", "libaio1", "libnuma1");
  const home = scratchFolder("mariadb");
  const env = {
    LD_LIBRARY_PATH: ["x86_64", "aarch64"].map((arch) => `${root}/usr/lib/${arch}-linux-gnu`).join(":"),
  };
  const program = `${root}/usr/sbin/mariadbd`;
  const common = [
    "--no-defaults",
    `--user=${userInfo().username}`,
    `--basedir=${root}/usr`,
    `--datadir=${home}`,
  ];
  const scripts = ["mysql_system_tables", "mysql_system_tables_data"].map(
    (name) => `${root}/usr/share/mysql/${name}.sql`,
  );
  const input = `CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n${execFileSync("cat", scripts)}`;
  execFileSync(program, [...common, "--bootstrap"], { env, input, stdio: "pipe" });
  const port = await freePort();
  const server = startProcess(
    program,
    [
      ...[
        ...common,
        `--port=${port}`,
        "--bind-address=127.0.0.1",
        `--socket=${home}/socket`,
        "--skip-name-resolve",
      ],
      ...[`--plugin-dir=${root}/usr/lib/mysql/plugin`, "--plugin-load-add=auth_ed25519", "--version=8.0.11"],
      ...flags,
    ],
    { env },
  );
  const login = { socketPath: `${home}/socket`, user: "root", multipleStatements: true };
  let admin;
  await server.ready(async () => (admin = await createConnection(login)));
  return { port, admin };
}

beforeAll(async () => {
  ({ port, admin } = await startServer());
  await admin.query(`
    CREATE DATABASE shop; USE shop; CREATE TABLE jobs (n INT); INSERT INTO jobs VALUES (1), (2), (3);
    CREATE USER app IDENTIFIED BY '${PASSWORD}'; GRANT ALL ON shop.* TO app;
    CREATE USER signer IDENTIFIED VIA ed25519 USING PASSWORD('${PASSWORD}'); GRANT SELECT ON shop.* TO signer`);
}, 600_000);
afterAll(() => admin?.destroy());

test("counts, and has the server end a slow query", async () => {
  expect(await value("SELECT count(*) FROM jobs")).toBe(3);
  const slow = value("SELECT count(*) FROM jobs WHERE SLEEP(30) = 0", { timeout: "3s" });
  expect(await failureOf(slow)).toMatch(/^UNAVAILABLE .*1969/);
});

test("an ed25519 user logs in", async () => {
  expect(await value("SELECT count(*) FROM jobs", { login: `signer:${PASSWORD}` })).toBe(3);
  expect(await failureOf(value("SELECT 1", { login: "signer:mistaken" }))).toMatch(
    /check the user and password/,
  );
});

/** A stand-in in front of the server, which answers the statements that match with an error. Returns its port. */
async function refusing(pattern, errno) {
  const error = Buffer.from([255, errno & 255, errno >> 8, ...Buffer.from("#42000refused")]);
  const front = createServer((client) => {
    const server = connect(port, "127.0.0.1");
    server.on("error", () => {}).pipe(client);
    client.on("error", () => {}).on("close", () => server.destroy());
    client.on("data", (packet) =>
      pattern.test(packet)
        ? client.write(Buffer.from([error.length, 0, 0, 1, ...error]))
        : server.write(packet),
    );
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void front.close());
  return front.address().port;
}

test("counts on a server that has no time limit, as MySQL 5.6", async () => {
  expect(await value("SELECT count(*) FROM jobs", { at: await refusing(/max_\w+_time/, 1193) })).toBe(3);
});

test("counts on a server that has no read-only transactions, as TiDB, and still only reads", async () => {
  const at = await refusing(/READ ONLY/, 1235);
  expect(await value("/* waiting */ -- jobs\n (SELECT count(*) FROM jobs)", { at })).toBe(3);
  for (const query of [
    "DELETE FROM jobs RETURNING n",
    "/*! DELETE FROM jobs RETURNING */ (SELECT 1)",
    "DROP TABLE jobs",
  ])
    expect(await failureOf(value(query, { at }))).toMatch(/must only read/);
  expect(await value("SELECT count(*) FROM jobs")).toBe(3);
});

test("counts on a server that has no statement for a replica's status", async () => {
  expect(await value("SELECT count(*) FROM jobs", { at: await refusing(/SHOW/, 1064) })).toBe(3);
});

// The source has a name, so only SHOW ALL SLAVES STATUS lists it.
replicaTest((id) => startServer([`--server-id=${id}`, "--log-bin=log"]), {
  monitor: "REPLICA MONITOR",
  follow: (port) => `CHANGE MASTER 'shop' TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${port},
    MASTER_USER = 'copier', MASTER_PASSWORD = 'pw', MASTER_CONNECT_RETRY = 1`,
  delay: (seconds) => `CHANGE MASTER 'shop' TO MASTER_DELAY = ${seconds}`,
  backdate: (seconds) => `SET timestamp = UNIX_TIMESTAMP() - ${seconds}`,
  start: "START SLAVE 'shop'",
  stop: "STOP SLAVE 'shop'",
});

test("a count that has run out of time gives a lower bound", async () => {
  const { read } = await opened(mysql, {
    metadata: {
      query: "SELECT count(seq) FROM seq_1_to_9999 WHERE IF(seq <= 500, 1, SLEEP(3600))",
      timeout: "3s",
    },
    auth: { connectionString: `app:${PASSWORD}@tcp(127.0.0.1:${port})/shop` },
  });
  await expect(read()).rejects.toThrow();
  await expect
    .poll(read, { timeout: 20_000 })
    .toEqual({ samples: [{ value: 100 }], lowerBound: expect.stringMatching(/runs out of time/) });
});
