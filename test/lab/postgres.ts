import { execFileSync } from "node:child_process";
import { chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { freePort } from "./ports.js";
import { scratchFolder, startProcess } from "./processes.js";
import { program, runsAsRoot } from "./programs.js";

const PASSWORD = "lab-password";
const idOfNobody = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));

/**
 * `url` logs in as the superuser. Options: `tls` ({ cert, key, ca? }, where `ca` verifies clients), `hba`
 * (pg_hba.conf lines that come before the default, which asks everyone for a password), `settings`, and
 * `standbyOf` (the URL of a primary whose `hba` allows replication).
 */
export async function startPostgres({ tls, hba = [], settings = {}, standbyOf } = {}) {
  const owner = runsAsRoot ? { uid: idOfNobody("-u"), gid: idOfNobody("-g") } : undefined;
  const folder = scratchFolder("postgres");
  const data = join(folder, "data");
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const run = (name, args) => startProcess(program(name), args, { cwd: folder, ...owner });
  const file = (name, text) => {
    const path = join(folder, name);
    writeFileSync(path, text, { mode: 0o600 });
    if (owner) chownSync(path, owner.uid, owner.gid);
    return path;
  };

  const setUp = standbyOf
    ? run("pg_basebackup", [
        "-D",
        data,
        "-d",
        standbyOf,
        "--write-recovery-conf",
        "--checkpoint=fast",
        "--no-sync",
      ])
    : run("initdb", [
        ...["--pgdata", data, "--username", "postgres", "--pwfile", file("password", PASSWORD)],
        ...["--encoding", "UTF8", "--no-locale", "--no-sync"],
      ]);
  if ((await setUp.exited).code !== 0) throw new Error(`PostgreSQL could not be set up\n${setUp.output}`);

  const port = await freePort();
  const url = `postgres://postgres:${PASSWORD}@127.0.0.1:${port}/postgres`;
  const flags = Object.entries({
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    fsync: "off",
    shared_buffers: "16MB",
    // The tests end it with SIGKILL, which would leave files in /dev/shm.
    dynamic_shared_memory_type: "mmap",
    hba_file: file("hba.conf", [...hba, "host all all 127.0.0.1/32 scram-sha-256", ""].join("\n")),
    ...(tls && { ssl: "on", ssl_cert_file: file("cert", tls.cert), ssl_key_file: file("key", tls.key) }),
    ...(tls?.ca && { ssl_ca_file: file("ca", tls.ca) }),
    ...settings,
  }).flatMap(([name, value]) => ["-c", `${name}=${value}`]);

  let server;
  const postgres = {
    port,
    url,
    /** The rows of the last statement. */
    async sql(text, values) {
      const client = new pg.Client({ connectionString: url, application_name: "lab" });
      client.on("error", () => {});
      await client.connect();
      try {
        return [await client.query(text, values)].flat().at(-1).rows;
      } finally {
        await client.end();
      }
    },
    /** Client connections other than this fixture's own, which have no name until they have logged in. */
    async connections() {
      const [{ count }] = await postgres.sql(
        "SELECT count(*)::int FROM pg_stat_activity WHERE backend_type = 'client backend' AND application_name NOT IN ('lab', '')",
      );
      return count;
    },
    async start() {
      server = run("postgres", ["-D", data, ...flags]);
      await server.ready(() => postgres.sql("SELECT 1"));
    },
    // SIGINT is the fast shutdown; SIGTERM would wait for every client to leave.
    stop: () => server.stop("SIGINT"),
  };
  await postgres.start();
  return postgres;
}
