// Callers that are slow, too large or too many.
import { once } from "node:events";
import { connect } from "node:net";
import { connect as connectTls } from "node:tls";
import { expect } from "vitest";
import { metricPath } from "../../lab/https.js";

const LANES = 8;
const HEADER_LIMIT = 64 * 1024;

/** Resolves with what the server said before it closed the connection. */
async function lastWords(socket) {
  let said = "";
  socket.on("data", (data) => (said += data)).on("error", () => {});
  await new Promise((resolve) => socket.once("close", resolve));
  return said.split("\r\n")[0];
}

async function sendRaw({ port }, text) {
  const socket = connectTls({ host: "127.0.0.1", port, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  socket.write(text);
  return lastWords(socket);
}

export async function slowAndHugeClients(world) {
  const [replica] = world.replicas;
  const from = Date.now();
  const several = async (open) => [...new Set(await Promise.all(Array.from({ length: 20 }, open)))];
  const answers = await Promise.all([
    several(() => lastWords(connect(replica.port, "127.0.0.1"))),
    several(() => sendRaw(replica, "GET /apis HTTP/1.1\r\nx-unfinished: ")),
    several(() => sendRaw(replica, `GET /apis HTTP/1.1\r\nx-huge: ${"x".repeat(HEADER_LIMIT)}\r\n\r\n`)),
  ]);
  expect(answers).toEqual([
    [""],
    ["HTTP/1.1 408 Request Timeout"],
    ["HTTP/1.1 431 Request Header Fields Too Large"],
  ]);
  expect(await world.failuresSince(from)).toEqual([]);
}

/** The distinct statuses of `count` requests, no two of them alike. */
async function flood(count, ask) {
  const statuses = new Set();
  const wave = Date.now();
  const lane = async () => {
    while (count > 0) statuses.add((await ask(`flood-${wave}-${count--}`)).status);
  };
  await Promise.all(Array.from({ length: LANES }, lane));
  return [...statuses];
}

/** The first wave may fill the caches. The second, of the same size, must then add next to nothing. */
export async function floods(world, { count }) {
  const [replica] = world.replicas;
  const { namespace } = world.space;
  const from = Date.now();
  world.observer.keepSecret("token-flood-");
  async function wave() {
    const statuses = {
      names: await flood(count, (name) => replica.query(namespace, name)),
      selectors: await flood(count, (name) => replica.query(namespace, "clock", `queue=${name}`)),
      tokens: await flood(count, (name) =>
        replica.request(metricPath(namespace, "clock"), {
          headers: { authorization: `Bearer token-${name}` },
        }),
      ),
    };
    expect(statuses).toEqual({ names: [404], selectors: [200], tokens: [401] });
    return (await replica.usage()).heapMiB;
  }
  const heapsMiB = [await wave(), await wave()];

  expect(heapsMiB[1] - heapsMiB[0]).toBeLessThan(3);
  expect((await replica.metrics()).filter(({ labels }) => JSON.stringify(labels).includes("flood"))).toEqual(
    [],
  );
  expect(await world.failuresSince(from)).toEqual([]);
  return { heapsMiB };
}
