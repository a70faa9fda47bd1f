// Against Debian's beanstalkd.
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { beanstalkd } from "../../scalers/beanstalkd.js";
import { prepareTestTrigger } from "../../scalers/contract/harness.js";
import { freePort } from "../lab/ports.js";
import { startProcess } from "../lab/processes.js";
import { debianFiles } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";

const port = await freePort();

async function start() {
  const server = startProcess(join(debianFiles("beanstalkd"), "usr/bin/beanstalkd"), [
    "-l",
    "127.0.0.1",
    "-p",
    `${port}`,
  ]);
  await server.ready(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    return socket.destroy();
  });
  return server;
}

let server = await start();
afterAll(() => server.stop());

/** A producer and a worker on one connection. */
async function use(tube) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  const say = async (command) => (socket.write(`${command}\r\n`), String(await once(socket, "data")));
  await say(`use ${tube}`);
  await say(`watch ${tube}`);
  return {
    say,
    put: (delay = 0) => say(`put 0 ${delay} 600 1\r\nx`),
    reserve: async () => (await say("reserve")).split(" ")[1],
  };
}

const open = (tube, metadata, more) =>
  opened(beanstalkd, { metadata: { server: `127.0.0.1:${port}`, tube, ...metadata }, ...more });

test("counts ready and reserved jobs, delayed ones on request, and never buried ones", async () => {
  const { say, put, reserve } = await use("mail");
  for (const delay of [0, 0, 0, 0, 0, 600]) await put(delay);
  await say(`bury ${await reserve()} 0`);
  await say(`delete ${await reserve()}`);
  await reserve();
  expect((await (await open("mail")).read()).samples).toEqual([{ value: 3, completed: 1 }]);
  expect(await (await open("mail", { includeDelayed: "true" })).value()).toBe(4);
  expect(await (await open("mail", {}, { wantsWorkInProgress: false })).value()).toBe(2);
});

test("a bare timeout is seconds, and the port may be left out", () => {
  const metadata = { server: "queue", tube: "mail", timeout: "30" };
  expect(prepareTestTrigger(beanstalkd, { metadata })).toMatchObject({
    endpoint: { host: "queue", port: 11300 },
    timeoutMs: 30_000,
  });
});

test("a tube that the server has dropped is 0, and reading does not create it", async () => {
  expect(await (await open("idle")).read()).toMatchObject({ samples: [{ value: 0 }], noData: true });
  expect(await (await use("default")).say("list-tubes")).not.toContain("idle");
});

test("300 reads at once on one connection each get their own tube's count", async () => {
  const tube = "a+b/c;d.$_(e)";
  await (await use(tube)).put();
  const { client, prepared } = await open(tube);
  const names = Array.from({ length: 300 }, (_, index) => (index % 3 ? tube : "absent"));
  const read = (name) =>
    beanstalkd.read(client, { ...prepared.query, tube: name }, { signal: AbortSignal.timeout(20_000) });
  const values = (await Promise.all(names.map(read))).map(({ samples }) => samples[0].value);
  expect(values).toEqual(names.map((name) => Number(name === tube)));
});

test("a name cannot carry a second command", () =>
  expect(open("mail\r\npause-tube mail 60")).rejects.toThrow("tube must be a tube's name"));

test("fails while the server is down, and reads again once it is back", async () => {
  const { read, value } = await open("restart");
  await value();
  await server.stop("SIGKILL");
  expect(await failureOf(read())).toMatch(/^UNAVAILABLE cannot read from/);
  server = await start();
  await (await use("restart")).put();
  expect(await value()).toBe(1);
});
