// A stand-in for a cluster's DNS server, on loopback. It knows IPv4 addresses and SRV records only.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "./processes.js";

const [TYPE_A, TYPE_SRV] = [1, 33];
const CODES = { NXDOMAIN: 3, SERVFAIL: 2 };

function questionIn(packet) {
  const labels = [];
  let at = 12;
  for (; packet[at] > 0; at += packet[at] + 1)
    labels.push(packet.toString("latin1", at + 1, at + 1 + packet[at]));
  return { name: labels.join(".").toLowerCase(), type: packet.readUInt16BE(at + 1), end: at + 5 };
}

function dataOf(answer) {
  if (!answer.host) return answer.split(".").map(Number);
  const labels = answer.host.split(".").flatMap((label) => [label.length, ...Buffer.from(label)]);
  return [0, 0, 0, 0, answer.port >> 8, answer.port & 0xff, ...labels, 0];
}

/** `answerFor(name, isIpv4)` gives an address, "NXDOMAIN", "SERVFAIL", "silence", or an SRV record's `{ host, port }`. */
export async function startDns(answerFor, settings = "") {
  const socket = createSocket("udp4").unref();
  const asked = [];
  socket.on("message", (packet, { port, address }) => {
    const { name, type, end } = questionIn(packet);
    if (type === TYPE_A) asked.push(name);
    const answer = answerFor(name, type === TYPE_A);
    if (answer === "silence") return;
    const found = answer.host ? type === TYPE_SRV : type === TYPE_A && !(answer in CODES);
    const header = [
      packet[0],
      packet[1],
      0x81,
      0x80 | (CODES[answer] ?? 0),
      0,
      1,
      0,
      Number(found),
      0,
      0,
      0,
      0,
    ];
    const data = found ? dataOf(answer) : [];
    // A pointer to the question's name, its type, class IN, a lifetime of 0 and the data's length.
    const record = found ? [0xc0, 12, 0, type, 0, 1, 0, 0, 0, 0, 0, data.length, ...data] : [];
    socket.send(Buffer.from([...header, ...packet.subarray(12, end), ...record]), port, address);
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  const resolvConf = join(scratchFolder("dns"), "resolv.conf");
  writeFileSync(resolvConf, `nameserver 127.0.0.1:${socket.address().port}\n${settings}\n`);
  return { asked, resolvConf, stop: () => socket.close() };
}
