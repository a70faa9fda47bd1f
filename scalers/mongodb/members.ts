// Finds a server to read from, and logs in to it.
import { setTimeout as delay } from "node:timers/promises";
import { resolveAll } from "../kit/net/resolve.js";
import {
  abortable,
  type Address,
  type BoundedSocket,
  type ConnectContext,
  formatAddress,
  listOf,
  MetricError,
  misconfigured,
  parseAddress,
  tlsOptions,
  z,
} from "../kit/index.js";
import type { Replication } from "../kit/replication.js";
import { authSourceOf, logIn } from "./login.js";
import { resolved, type Target } from "./uri.js";
import { Wire } from "./wire.js";

// A replica set has at most 50 members, and each may also be known by the name in the connection string.
const MAX_DIALLED = 100;

// Under primaryPreferred, how long a secondary that has answered waits for the primary.
const PRIMARY_HEAD_START_MS = 500;
// An idle primary writes every 10 s, so a secondary whose last write is much older has fallen behind.
const USUAL_STALENESS_SECONDS = 90;

const helloSchema = z.object({
  ismaster: z.boolean().optional(),
  secondary: z.boolean().optional(),
  hidden: z.boolean().optional(),
  msg: z.string().optional(),
  localTime: z.date().optional(),
  lastWrite: z.object({ lastWriteDate: z.date().optional() }).optional(),
  setName: z.string().optional(),
  hosts: listOf(z.string(), MAX_DIALLED).default([]),
  passives: listOf(z.string(), MAX_DIALLED).default([]),
  saslSupportedMechs: listOf(z.string(), 20).optional(),
});
type Hello = z.infer<typeof helloSchema>;

export interface Member {
  wire: Wire;
  hello: Hello;
}

export const readPreferenceOf = ({ options }: Target): string =>
  options.readpreference?.toLowerCase().replace("preferred", "Preferred") ?? "primary";

export const isDirect = ({ options }: Target): boolean =>
  options.directconnection === "true" || options.connect === "direct";

const mostStalenessOf = ({ options }: Target): number =>
  Number(options.maxstalenessseconds ?? USUAL_STALENESS_SECONDS);

/** What to send with a command. A mongos picks the members itself, and takes no limit below the usual one. */
export function readPreferenceFor(
  target: Target,
  { msg }: Hello,
): { mode: string; maxStalenessSeconds?: number } {
  const [mode, seconds] = [readPreferenceOf(target), mostStalenessOf(target)];
  if (mode === "primary") return { mode: isDirect(target) ? "primaryPreferred" : mode };
  if (msg !== "isdbgrid" || !(seconds > 0)) return { mode };
  return { mode, maxStalenessSeconds: Math.max(seconds, USUAL_STALENESS_SECONDS) };
}

function isStale(target: Target, { localTime, lastWrite }: Hello): boolean {
  const seconds = mostStalenessOf(target);
  return seconds > 0 && Number(localTime) - Number(lastWrite?.lastWriteDate) > seconds * 1000;
}

function suits(target: Target, hello: Hello): boolean {
  const { ismaster = false, secondary = false, hidden, setName } = hello;
  if (isDirect(target)) return true;
  const preference = readPreferenceOf(target);
  // A lone server and a mongos belong to no set, and both call themselves the primary.
  if (preference === "primary" || setName === undefined) return ismaster;
  // A hidden member is often delayed on purpose, and an old count may be too low.
  return secondary ? !hidden && !isStale(target, hello) : ismaster && preference !== "secondary";
}

/** A secondary goes on answering after it has fallen behind. The error is that of a lost connection. */
export async function requireStillSuitable({ wire, hello }: Member, target: Target): Promise<void> {
  if (isDirect(target) || hello.setName === undefined || readPreferenceOf(target) === "primary") return;
  if (!suits(target, helloSchema.parse(await wire.command("admin", { isMaster: 1 }))))
    throw new Error("it has fallen behind");
}

/** For a direct connection, where there is no other member to turn to. */
export async function replicationOf({ wire }: Member, target: Target): Promise<Replication> {
  const hello = helloSchema.parse(await wire.command("admin", { isMaster: 1 }));
  if (!hello.secondary) return { role: "primary" };
  const stale = `${wire.address} is a secondary that is over ${mostStalenessOf(target)} s behind`;
  return { role: "replica", stale: isStale(target, hello) ? stale : undefined };
}

/** Asks all the members at once, so that one that hangs delays nothing. */
export async function connectToMember(
  given: Target,
  { lookup, records }: Pick<ConnectContext, "lookup" | "records">,
  signal: AbortSignal,
): Promise<Member> {
  const target = await abortable(resolved(given, records), signal);
  const { username, options } = target;
  const tls = target.tls && tlsOptions(target.tls);
  const dialled = new Map<string, BoundedSocket>();
  const failures: unknown[] = [];
  let searching = true;
  let kept: BoundedSocket | undefined;

  async function greet(address: Address): Promise<Member> {
    const wire = new Wire(formatAddress(address));
    dialled.set(wire.address, wire.socket);
    // The address may come from an answer, so `prepare` has not checked it.
    await resolveAll(lookup, address.host);
    if (wire.socket.destroyed) throw new MetricError("CANCELLED", "the search has ended");
    await wire.socket.open(address, { lookup, tls, tlsParameter: "tls or connectionString" });
    const reply = await wire.command("admin", {
      isMaster: 1,
      saslSupportedMechs: username && `${authSourceOf(target)}.${username}`,
      loadBalanced: options.loadbalanced === "true" || undefined,
    });
    const hello = helloSchema.parse(reply);
    if (options.replicaset && hello.setName !== options.replicaset)
      throw misconfigured(`${wire.address} is not a member of the replica set that replicaSet names`);
    return { wire, hello };
  }

  function search(addresses: (Address | undefined)[]): Promise<Member> {
    const visits = addresses.map(async (address) => {
      if (!searching || !address || dialled.has(formatAddress(address)) || dialled.size >= MAX_DIALLED)
        throw new Error("skipped");
      const member = await greet(address).catch((error: unknown) => {
        failures.push(error);
        throw error;
      });
      const { hosts, passives } = member.hello;
      const others = (): Promise<Member> => search([...hosts, ...passives].map(parseAddress));
      if (!suits(target, member.hello)) return others();
      if (!member.hello.secondary || isDirect(target) || readPreferenceOf(target) !== "primaryPreferred")
        return member;
      return Promise.any([others(), delay(PRIMARY_HEAD_START_MS, member, { ref: false })]);
    });
    return Promise.any(visits);
  }

  try {
    const found = search(target.seeds).catch(() => {
      if (failures.length === dialled.size && failures.length > 0) throw failures[0];
      const wanted =
        { primary: "primary", secondary: "up-to-date secondary" }[readPreferenceOf(target)] ??
        "up-to-date member";
      throw new MetricError("UNAVAILABLE", `the replica set has no ${wanted} that can be reached`);
    });
    const { wire, hello } = await abortable(found, signal);
    searching = false;
    await abortable(logIn(wire, target, hello.saslSupportedMechs), signal);
    kept = wire.socket;
    return { wire, hello };
  } finally {
    searching = false;
    for (const socket of dialled.values()) if (socket !== kept) socket.destroy();
  }
}
