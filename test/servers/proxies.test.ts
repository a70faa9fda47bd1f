// Debian's PgBouncer and twemproxy, through which a server is asked whether it is a stale replica.
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { postgresql } from "../../scalers/postgresql/index.js";
import { redis } from "../../scalers/redis/index.js";
import { folderWith } from "../lab/command.js";
import { freePort } from "../lab/ports.js";
import { startPostgres } from "../lab/postgres.js";
import { startProcess } from "../lab/processes.js";
import { debianFiles, runsAsRoot } from "../lab/programs.js";
import { startRedis } from "../lab/redis.js";
import { opened } from "../lab/trigger-reads.js";

function startProxy(name, args) {
  const root = debianFiles("pgbouncer", "nutcracker", "libc-ares2", "libevent-2.1-7", "libyaml-0-2");
  const LD_LIBRARY_PATH = ["x86_64", "aarch64"].map((arch) => `${root}/usr/lib/${arch}-linux-gnu`).join(":");
  const proxy = startProcess(`${root}/usr/sbin/${name}`, args, { env: { LD_LIBRARY_PATH } });
  onTestFinished(() => proxy.stop("SIGKILL"));
  return proxy;
}

test("PgBouncer in transaction mode passes on what a standby knows", { timeout: 200_000 }, async () => {
  const primary = await startPostgres({ hba: ["host replication all 127.0.0.1/32 scram-sha-256"] });
  await primary.sql("CREATE USER app PASSWORD 'pw'");
  const standby = await startPostgres({ standbyOf: primary.url });
  const port = await freePort();
  const folder = folderWith({
    "pgbouncer.ini": `[databases]
shop = host=127.0.0.1 port=${standby.port} dbname=postgres user=app password=pw
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
`,
  });
  chmodSync(folder, 0o755);
  startProxy("pgbouncer", [...(runsAsRoot ? ["--user=nobody"] : []), `${folder}/pgbouncer.ini`]);
  const { read } = await opened(postgresql, {
    metadata: { query: "SELECT 7" },
    auth: { connection: `postgres://app@127.0.0.1:${port}/shop` },
  });
  let minutes = 0;
  const reading = () =>
    expect.poll(() => read({ now: () => Date.now() + 60_000 * ++minutes }), { timeout: 30_000 });
  await reading().toEqual({ samples: [{ value: 7 }] });
  await primary.stop();
  await reading().toEqual({
    samples: [{ value: 7 }],
    lowerBound: "the standby is not connected to its primary",
  });
});

test("twemproxy, which hangs up on INFO, fails no read", { timeout: 200_000 }, async () => {
  const server = await startRedis();
  await server.setLength("jobs", 3);
  const [port, statsPort] = [await freePort(), await freePort()];
  const pool = `pool:\n  listen: 127.0.0.1:${port}\n  redis: true\n  servers:\n    - ${server.address}:1\n`;
  const folder = folderWith({ "pool.yml": pool, log: "" });
  const log = () => readFileSync(`${folder}/log`, "utf8");
  const proxy = startProxy("nutcracker", [
    "-c",
    `${folder}/pool.yml`,
    "-o",
    `${folder}/log`,
    "-a",
    "127.0.0.1",
    "-s",
    String(statsPort),
  ]);
  await proxy.ready(() => {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect").finally(() => socket.destroy());
  });
  const { read } = await opened(redis, { metadata: { address: `127.0.0.1:${port}`, listName: "jobs" } });
  for (const now of [0, 7_200_000]) {
    const readings = await Promise.all([1, 2].map(() => read({ now: () => now })));
    expect(readings).toEqual(Array(2).fill({ samples: [{ value: 3 }] }));
  }
  await expect.poll(() => log().match(/unsupported command 'INFO'/g)).toHaveLength(1);
});
