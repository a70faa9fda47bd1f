// The one budget for all the memory whose size users decide: their objects and credentials, and backends' answers.
// When it runs out, the namespace that holds the most must give some up. An answer can be read again and an object
// cannot, so objects displace answers and never the reverse.
import { totalmem } from "node:os";
import { MetricError } from "../../scalers/contract/index.js";
import { addTo } from "./counts.js";

const MIB = 2 ** 20;
/** The limit in the shipped manifests. */
const DEFAULT_MEMORY_LIMIT = 512 * MIB;
/** The rest is for the program, and for the copies that parsing leaves until the next garbage collection. */
const SHARE_OF_LIMIT = 3 / 16;
/** What objects leave is then enough for one answer of the largest size beside the reading that it replaces. */
const SMALLEST_DEFAULT = 48 * MIB;
/** So that objects cannot keep every answer out. */
const SHARE_FOR_OBJECTS = 2 / 3;
/** Beyond their text: what each value takes, and what an object or a list takes on top. */
const BYTES_PER_VALUE = 8;
const BYTES_PER_NODE = 56;
/** Up to this size, something displaces even its own namespace's larger holdings. */
const SMALL_BYTES = 64 * 1024;

/** Without a container limit, Node reports nothing, 0 or a number beyond the machine's memory. */
export function defaultBudgetBytes(limit: number | undefined = process.constrainedMemory()): number {
  const memory = limit && limit <= totalmem() ? limit : DEFAULT_MEMORY_LIMIT;
  return Math.max(memory * SHARE_OF_LIMIT, SMALLEST_DEFAULT);
}

/** Roughly the memory that a parsed JSON value takes. */
export function sizeOf(value: unknown): number {
  let bytes = 0;
  for (const left = [value]; left.length > 0;) {
    const each = left.pop();
    bytes += typeof each === "string" ? Buffer.byteLength(each) + BYTES_PER_VALUE : BYTES_PER_VALUE;
    if (typeof each !== "object" || each === null) continue;
    bytes += BYTES_PER_NODE;
    for (const [key, inner] of Object.entries(each)) {
      bytes += key.length;
      left.push(inner);
    }
  }
  return bytes;
}

/** For something that a definition refers to. Even an empty one costs timers, promises and keys. */
export const sizeOfReferenced = (content: unknown): number => 2_048 + sizeOf(content);

/** One thing that takes memory: an object, an answer on its way in or out, or a cached reading. */
export interface Holding {
  readonly namespace: string;
  /** An answer on its way to a caller. It is what the rest is for, so it displaces its namespace's readings. */
  readonly outgoing?: boolean;
  /** Lets go of the memory. The budget has already taken the holding off its count. */
  revoke(error: MetricError): void;
}

interface Share {
  bytes: number;
  holdings: Map<Holding, number>;
}

function largest<T>(items: Iterable<T>, bytesOf: (item: T) => number): T | undefined {
  let found: T | undefined;
  for (const item of items) if (found === undefined || bytesOf(item) > bytesOf(found)) found = item;
  return found;
}

/** Which of the namespace's holdings goes, so that `growing` can have more. */
function victimIn({ holdings }: Share, growing: Holding): Holding {
  let candidates = [...holdings];
  // If large answers displaced each other within a namespace, each would be read and none would stay.
  if ((holdings.get(growing) ?? 0) > SMALL_BYTES)
    candidates = growing.outgoing ? candidates.filter(([{ outgoing }]) => !outgoing) : [];
  return largest(candidates, ([, bytes]) => bytes)?.[0] ?? growing;
}

/** Holdings of one sort, by namespace. */
class Ledger {
  readonly shares = new Map<string, Share>();
  bytes = 0;

  /** `noun` and `remedy` are for the error. */
  constructor(
    readonly noun: string,
    readonly remedy: string,
  ) {}

  add(holding: Holding, bytes: number): void {
    let share = this.shares.get(holding.namespace);
    if (!share) this.shares.set(holding.namespace, (share = { bytes: 0, holdings: new Map() }));
    share.holdings.set(holding, (share.holdings.get(holding) ?? 0) + bytes);
    share.bytes += bytes;
    this.bytes += bytes;
  }

  remove(holding: Holding): void {
    const share = this.shares.get(holding.namespace);
    const bytes = share?.holdings.get(holding);
    if (!share || bytes === undefined) return;
    share.holdings.delete(holding);
    share.bytes -= bytes;
    this.bytes -= bytes;
    if (share.holdings.size === 0) this.shares.delete(holding.namespace);
  }
}

export class ByteBudget {
  readonly #objects = new Ledger("objects and credentials", "use fewer or smaller ones");
  readonly #answers = new Ledger("answers", "make its queries return less");

  constructor(readonly limit = defaultBudgetBytes()) {}

  /** The namespaces that hold something, with their bytes. */
  usage(): [string, number][] {
    const usage = new Map<string, number>();
    for (const [namespace, { bytes }] of [...this.#objects.shares, ...this.#answers.shares])
      addTo(usage, namespace, bytes);
    return [...usage];
  }

  /** Adds to an answer's bytes, and revokes others to make room. If this one must go, releases it and throws. */
  charge(answer: Holding, bytes: number): void {
    this.#answers.add(answer, bytes);
    this.#makeRoom(answer);
  }

  /** Like `charge`, for an object or a credential. The bytes replace those that it had. */
  keep(object: Holding, bytes: number): void {
    this.#objects.remove(object);
    this.#objects.add(object, bytes);
    this.#makeRoom(object);
  }

  release(holding: Holding): void {
    this.#objects.remove(holding);
    this.#answers.remove(holding);
  }

  #overdrawn(): Ledger | undefined {
    if (this.#objects.bytes > this.limit * SHARE_FOR_OBJECTS) return this.#objects;
    return this.#objects.bytes + this.#answers.bytes > this.limit ? this.#answers : undefined;
  }

  #makeRoom(growing: Holding): void {
    for (let ledger; (ledger = this.#overdrawn());) {
      const victim = victimIn(largest(ledger.shares.values(), ({ bytes }) => bytes) as Share, growing);
      ledger.remove(victim);
      const error = new MetricError(
        "RESOURCE_EXHAUSTED",
        `Plimsoll's memory budget of ${Math.round(this.limit / MIB)} MiB has no room for more ${ledger.noun}, and ` +
          `namespace ${victim.namespace} holds the most; ${ledger.remedy}, or ask the operator to raise --memory-budget`,
      );
      if (victim === growing) throw error;
      victim.revoke(error);
    }
  }
}
