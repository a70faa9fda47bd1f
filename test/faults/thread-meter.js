// Loaded into a replica with `node --import`. Once a port is open, it logs each new record for the time that the
// thread worked without letting a timer run. That is CPU time, so a busy machine does not add to it.
import { readFileSync } from "node:fs";

const cpuMs = () => parseInt(readFileSync("/proc/thread-self/schedstat", "utf8")) / 1e6;

let [isListening, last, longest] = [false, 0, 0];
setInterval(() => {
  const heldMs = cpuMs() - last;
  if (isListening && heldMs > longest) console.log(`held ${Math.round((longest = heldMs))} ms`);
  isListening ||= process.getActiveResourcesInfo().some((type) => /^TCPServer/.test(type));
  last = cpuMs();
}, 2).unref();
