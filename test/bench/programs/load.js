// A load generator like wrk: each connection sends its next request when the answer to the last is whole.
// It writes to the TLS socket itself, since Node's HTTP client costs more than the servers that it would measure.
import { once } from "node:events";
import { connect } from "node:tls";

const { port, tls, path, headers, connections, seconds } = JSON.parse(process.argv[2]);
const lines = Object.entries({ host: "plimsoll", ...headers }).map(
  ([name, value]) => `${name}: ${value}\r\n`,
);
const request = Buffer.from(`GET ${path} HTTP/1.1\r\n${lines.join("")}\r\n`);
const latencies = [];

async function keepAsking() {
  let received = "";
  let sentAt;
  function ask() {
    received = "";
    sentAt = performance.now();
    socket.write(request);
  }
  function onData(size, buffer) {
    received += buffer.latin1Slice(0, size);
    const headEnd = received.indexOf("\r\n\r\n");
    if (headEnd < 0) return;
    if (!received.startsWith("HTTP/1.1 200")) throw new Error(received);
    if (received.length < headEnd + 4 + Number(/content-length: (\d+)/i.exec(received)[1])) return;
    latencies.push(performance.now() - sentAt);
    ask();
  }
  const onread = { buffer: Buffer.alloc(16_384), callback: onData };
  const socket = connect({ ...tls, host: "127.0.0.1", port, onread }).setNoDelay();
  await once(socket, "secureConnect");
  ask();
}

await Promise.all(Array.from({ length: connections }, keepAsking));
latencies.length = 0;
const [from, cpuBefore] = [performance.now(), process.cpuUsage()];
setTimeout(() => {
  const elapsed = (performance.now() - from) / 1000;
  const { user, system } = process.cpuUsage(cpuBefore);
  const p99 = Float64Array.from(latencies).sort()[Math.floor(latencies.length * 0.99)];
  console.log(
    JSON.stringify({ rate: latencies.length / elapsed, p99, cores: (user + system) / 1e6 / elapsed }),
  );
  process.exit();
}, seconds * 1000);
