import dns from "node:dns";
import { syncBuiltinESMExports } from "node:module";
import { isIP } from "node:net";
import { afterAll, beforeEach } from "vitest";
import { showLogsOnFailure } from "./evidence.js";
import { stopEverything } from "./processes.js";

// Tests name cloud regions and hosts. Should the code under test break, none of them may be looked up or dialled.
const { lookup } = dns;
dns.lookup = (host, ...rest) => {
  if (host === "localhost" || (isIP(host) && /^(127\.|::1$)/.test(host))) return lookup(host, ...rest);
  process.nextTick(
    rest.at(-1),
    Object.assign(new Error(`tests stay on loopback, and ${host} is not`), { code: "ENOTFOUND" }),
  );
};
syncBuiltinESMExports();

beforeEach(showLogsOnFailure);
afterAll(stopEverything);
