// TCP stand-ins for the cluster's network.
import { once } from "node:events";
import { createServer, Socket } from "node:net";
import { freePort } from "./ports.js";

/** As for a kubelet, one late probe does not empty the Service. */
const FAILURE_THRESHOLD = 3;

/** Forwards each connection to the loopback port that `choosePort` gives, or resets it if there is none. */
export async function startRelay(choosePort) {
  const port = await freePort();
  const links = new Set();
  let silent = false;

  const server = createServer({ noDelay: true, pauseOnConnect: true }, async (near) => {
    const far = new Socket().setNoDelay();
    const link = {
      openedAt: performance.now(),
      held: silent,
      dialled: false,
      flow: () => link.dialled && near.pipe(far).pipe(near),
      hold() {
        link.held = true;
        near.unpipe().pause();
        far.unpipe().pause();
      },
      cut() {
        links.delete(link);
        near.destroy();
        far.destroy();
      },
    };
    links.add(link);
    near.on("error", link.cut).on("close", link.cut);
    const target = await choosePort();
    if (!target || near.destroyed) return link.cut();
    far.on("error", () => link.held || link.cut()).connect(target, "127.0.0.1");
    link.dialled = true;
    if (!link.held) link.flow();
  }).unref();

  const relay = {
    port,
    connections: () => links.size,
    /** Drops the open connections, and accepts new ones. */
    cut({ olderThanMs = 0 } = {}) {
      for (const link of links) if (performance.now() - link.openedAt >= olderThanMs) link.cut();
    },
    refuse() {
      server.close();
      relay.cut();
    },
    /** Accepts connections, and passes nothing on. */
    silence() {
      silent = true;
      for (const link of links) link.hold();
    },
    /** Silenced connections stay silent for good, unless `resume` delivers what they held, late. */
    async recover({ resume = false } = {}) {
      silent = false;
      for (const link of links) {
        if (!resume || !link.held) continue;
        link.held = false;
        link.flow();
      }
      if (!server.listening) await once(server.listen(port, "127.0.0.1"), "listening");
    },
  };
  await relay.recover();
  return relay;
}

/** A Service: each new connection goes to the next replica whose readiness probe passes. */
export function startService(replicas) {
  let turn = 0;
  return startRelay(async () => {
    const first = turn++ % replicas.length;
    const inTurn = [...replicas.slice(first), ...replicas.slice(0, first)];
    for (let probes = 0; probes < FAILURE_THRESHOLD; probes++)
      for (const replica of inTurn) if (await replica.isReady()) return replica.port;
  });
}
