// Redis's wire format, RESP2. The client libraries cannot be given a bounded socket, and their parsers allocate
// whatever length a server announces.
import { MetricError } from "../kit/index.js";

/** The text is the server's, and may quote a secret. It is no Error, whose stack trace takes long to record. */
export class ErrorReply {
  constructor(readonly message: string) {}
}

export type Reply = string | number | null | ErrorReply | Reply[];

// Longer than any status, number or error that a server sends.
const MAX_LINE_BYTES = 65_536;
const MAX_DEPTH = 16;
// Enough for 3,000 consumer groups. An item takes four bytes to send and far more to hold.
export const MAX_ITEMS = 50_000;

/** A reply that should be text. Anything else is empty, which no caller accepts. */
export const textOf = (reply: Reply | undefined): string => (typeof reply === "string" ? reply : "");

export function encodeCommand(words: readonly string[]): string {
  return `*${words.length}\r\n${words.map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`).join("")}`;
}

export class ReplyParser {
  #chunks: Buffer[] = [];
  #size = 0;
  /** The bytes that must have arrived before another attempt can get further. */
  #needed = 0;
  /** How many items the arrays of this reply have announced. */
  #items = 0;
  /** The arrays that still lack items, outermost first. */
  readonly #open: { items: Reply[]; length: number }[] = [];

  constructor(private readonly onReply: (reply: Reply) => void) {}

  /** Throws on bytes that are not RESP2. */
  write(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size < this.#needed) return;
    const bytes = Buffer.concat(this.#chunks);
    let at = 0;
    for (let next; (next = this.#readItem(bytes, at)) !== undefined;) at = next;
    this.#chunks = [bytes.subarray(at)];
    this.#size = bytes.length - at;
  }

  /** Returns where the next item starts, or `undefined` if this one has not all arrived. */
  #readItem(bytes: Buffer, start: number): number | undefined {
    this.#needed = 0;
    const end = bytes.indexOf("\r\n", start);
    if (end < 0 && bytes.length - start > MAX_LINE_BYTES) throw new Error("a line is too long");
    if (end < 0) return undefined;
    const [type, line] = [bytes.toString("latin1", start, start + 1), bytes.toString("utf8", start + 1, end)];
    const number = /^-?\d{1,19}$/.test(line) ? Number(line) : NaN;
    const after = end + 2;

    if (type === "+") this.#add(line);
    else if (type === "-") this.#add(new ErrorReply(line));
    else if (Number.isNaN(number) || !":$*".includes(type)) throw new Error("not a reply");
    else if (type === ":") this.#add(number);
    else if (number < 0) this.#add(null);
    else if (type === "*" && number === 0) this.#add([]);
    else if (type === "*") {
      if ((this.#items += number) > MAX_ITEMS)
        throw new MetricError(
          "RESOURCE_EXHAUSTED",
          `the answer has more than the limit of ${MAX_ITEMS} items`,
        );
      if (this.#open.push({ items: [], length: number }) > MAX_DEPTH) throw new Error("nested too deep");
    } else {
      this.#needed = after + number + 2 - start;
      if (bytes.length - start < this.#needed) return undefined;
      this.#add(bytes.toString("utf8", after, after + number));
      return after + number + 2;
    }
    return after;
  }

  #add(reply: Reply): void {
    const array = this.#open.at(-1);
    if (!array) {
      this.#items = 0;
      return this.onReply(reply);
    }
    if (array.items.push(reply) < array.length) return;
    this.#open.pop();
    this.#add(array.items);
  }
}
