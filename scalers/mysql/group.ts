// Whether a member of Group Replication has lost its group. A replica's status leaves the group's channels out.
import type { Replication } from "../kit/replication.js";
import type { Ask } from "./replica.js";

// Without the hint it would have the last read's time limit, and running out of that would pass for a refusal.
const MEMBERS = `SELECT /*+ MAX_EXECUTION_TIME(60000) */ MEMBER_STATE, MEMBER_ID = @@server_uuid, @@super_read_only
  FROM performance_schema.replication_group_members`;

const member = (stale?: string): Replication => ({ role: "replica", stale });

export async function membershipOf(ask: Ask, askSources: () => Promise<Replication>): Promise<Replication> {
  const members = (await ask(MEMBERS))?.rows;
  if (!members) return { role: "unknown" };
  // A server that has joined no group since it started lists only itself, with no ID.
  const [state, , isReadOnly] = members.find(([, isSelf]) => isSelf === "1") ?? members[0] ?? [];
  if (state === undefined) return { role: "primary" };
  if (state === "OFFLINE") {
    // The plugin may also be loaded, and unused, on a server that takes writes or follows a source.
    const hasLeft = isReadOnly === "1" && (await askSources()).role === "primary";
    return hasLeft
      ? member("the server has left its replication group; rejoin it, or turn off super_read_only")
      : { role: "primary" };
  }
  if (state === "RECOVERING") return member("the server is still catching up with its replication group");
  if (state === "ERROR") return member("the server has dropped out of its replication group with an error");
  // A member that is cut off still calls itself ONLINE.
  const lost = members.filter(([other]) => other === "UNREACHABLE").length;
  return member(
    lost * 2 >= members.length ? "the server cannot reach a majority of its replication group" : undefined,
  );
}
