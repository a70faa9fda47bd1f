// What Redis knows of a stream's consumer group, and how to count what it does not know.
import { misconfigured, toMetricValue } from "../kit/index.js";
import { type Reply, textOf } from "./protocol.js";
import type { Run } from "./topologies.js";

export interface Group {
  /** Received and not acknowledged. */
  pending: number;
  /** Not received yet. Redis cannot tell this before version 7, for a group made at `$`, or after an XDEL. */
  lag?: number;
  /** Received so far. It is missing in much the same cases. */
  received?: number;
  lastDeliveredId: string;
}

// Entries come with their contents, so a page's length follows the size of the page before it.
const PAGE_BYTES = 1024 * 1024;
const BYTES_PER_ITEM = 64;
const LONGEST_PAGE = 1_000;
const MOST_BYTES_COUNTED = 24 * PAGE_BYTES;

function itemsOf(reply: Reply | undefined): Reply[] {
  if (Array.isArray(reply)) return reply;
  throw misconfigured("the server's answer about the stream is not a list");
}

/** XINFO gives names and values in turn. */
function fieldsOf(reply: Reply): Map<unknown, Reply | undefined> {
  const items = itemsOf(reply);
  return new Map(items.flatMap((name, at) => (at % 2 === 0 ? [[name, items[at + 1]]] : [])));
}

export async function groupOf(run: Run, key: string, name: string): Promise<Group | undefined> {
  const groups = itemsOf(await run("XINFO", "GROUPS", key)).map(fieldsOf);
  const fields = groups.find((each) => each.get("name") === name);
  if (!fields) return undefined;
  const [lag, received] = [fields.get("lag"), fields.get("entries-read")];
  return {
    pending: toMetricValue(fields.get("pending"), `the count of pending entries in "${key}"`),
    lag: typeof lag === "number" ? lag : undefined,
    received: typeof received === "number" ? received : undefined,
    lastDeliveredId: textOf(fields.get("last-delivered-id")),
  };
}

/** Redis before 6.2 has no range that leaves out its start. */
function idAfter(id: unknown): string {
  const [, time, sequence] = /^(\d{1,20})-(\d{1,20})$/.exec(String(id)) ?? [];
  if (sequence === undefined) throw misconfigured("the server's answer about the stream has no entry id");
  return `${time}-${BigInt(sequence) + 1n}`;
}

const sizeOf = (reply: Reply): number =>
  Array.isArray(reply)
    ? reply.reduce<number>((sum, item) => sum + sizeOf(item), BYTES_PER_ITEM)
    : BYTES_PER_ITEM + (typeof reply === "string" ? reply.length : 0);

/**
 * Counts the entries that the group has not received, and says whether it reached the end. `isEnough` is asked
 * after each full page.
 */
export async function countUndelivered(
  run: Run,
  key: string,
  { lastDeliveredId }: Group,
  isEnough: (count: number) => boolean,
): Promise<{ count: number; isWhole: boolean }> {
  let last: unknown = lastDeliveredId;
  for (let count = 0, bytes = 0, length = 2; ;) {
    const page = itemsOf(await run("XRANGE", key, idAfter(last), "+", "COUNT", String(length)));
    count += page.length;
    if (page.length < length) return { count, isWhole: true };
    const size = sizeOf(page);
    if (isEnough(count) || (bytes += size) > MOST_BYTES_COUNTED) return { count, isWhole: false };
    last = itemsOf(page.at(-1))[0];
    length = Math.min(Math.ceil((length * PAGE_BYTES) / size), 4 * length, LONGEST_PAGE);
  }
}
