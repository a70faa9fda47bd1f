import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

async function isBound(socket) {
  try {
    await once(socket, "listening");
    return true;
  } catch (error) {
    if (error.code !== "EADDRINUSE") throw error;
    return false;
  }
}

/**
 * A TCP port that no other test file gets while this one runs, even while its server is down or has yet to start.
 * The claim is the UDP port of the same number: the kernel gives it to one socket, and frees it when the process ends.
 */
export async function freePort() {
  for (let attempt = 0; attempt < 100; attempt++) {
    // Below the ephemeral range, so that no outgoing connection takes it either.
    const port = randomInt(12_000, 32_000);
    const claim = createSocket("udp4").bind(port, "127.0.0.1").unref();
    const probe = createServer();
    if ((await isBound(claim)) && (await isBound(probe.listen(port, "127.0.0.1")))) {
      await once(probe.close(), "close");
      return port;
    }
    claim.close();
  }
  throw new Error("found no free port");
}
