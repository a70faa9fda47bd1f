// Reads a JSON list from an API that has no pages. The list is longest when the backlog is, and must not fail then.
// So its items are taken one at a time as they arrive, and are not kept.
import type { z } from "zod";
import { MAX_RESPONSE_BYTES, type ReadContext } from "../../contract/index.js";
import { SHARE_OF_DEADLINE } from "../count-in-time.js";
import { responseTooLarge } from "../values/limits.js";
import { parseJson } from "./answers.js";
import type { HttpApi } from "./api.js";
import { requireRoomToParse } from "./parse-cost.js";
import type { ApiRequest } from "./request.js";

const MOST_BYTES = 4 * MAX_RESPONSE_BYTES;
const BYTES_PER_TURN = 128 * 1024;
const LONGEST_KEY = 64;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/** Splits JSON that arrives in chunks into the items of the list at `path`, and the rest. */
class Splitter {
  isInList = false;
  /** The parts of the item that is arriving. */
  item: Buffer[] = [];
  #depth = 0;
  #isInString = false;
  #isEscaped = false;
  #lastString = "";

  constructor(
    private readonly path: readonly string[],
    private readonly onItem: (json: Buffer) => void,
  ) {}

  /** Returns the part of the chunk that belongs to no item. */
  split(chunk: Buffer): Buffer {
    const rest: Buffer[] = [];
    const { length: listDepth } = this.path;
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] ?? 0;
      if (this.#isInString) {
        this.#isInString = this.#isEscaped || byte !== QUOTE;
        this.#isEscaped = !this.#isEscaped && byte === BACKSLASH;
        if (this.#isInString && !this.isInList && this.#lastString.length < LONGEST_KEY)
          this.#lastString += String.fromCharCode(byte);
      } else if (byte === QUOTE) {
        this.#isInString = true;
        this.#lastString = "";
      } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
        const isAtPath = this.#depth++ === listDepth && this.#lastString === (this.path.at(-1) ?? "");
        if (!isAtPath || byte !== OPEN_LIST) continue;
        this.isInList = true;
        rest.push(chunk.subarray(from, (from = at + 1)));
      } else if (byte === COMMA || byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
        if (this.isInList && this.#depth === listDepth + 1) {
          this.onItem(Buffer.concat([...this.item.splice(0), chunk.subarray(from, at)]));
          this.isInList = byte === COMMA;
          from = this.isInList ? at + 1 : at;
        }
        if (byte !== COMMA) this.#depth--;
      }
    }
    (this.isInList ? this.item : rest).push(chunk.subarray(from));
    return Buffer.concat(rest);
  }
}

export interface LongList<Item, Rest> {
  /** The keys that lead to the list. What the answer has after it is lost if the list is cut short. */
  path: readonly string[];
  item: z.ZodType<Item>;
  onItem(this: void, item: Item): void;
  /** The answer, in which that list is empty. */
  rest: z.ZodType<Rest>;
}

/** Past 32 MiB or near the deadline the list is cut short, and what was counted is a lower bound. */
export async function readLongList<Item, Rest>(
  api: HttpApi,
  request: ApiRequest,
  { path, item, onItem, rest }: LongList<Item, Rest>,
  { account, timeoutMs }: ReadContext,
): Promise<{ rest: Rest; lowerBound?: true }> {
  const stopAt = performance.now() + timeoutMs * SHARE_OF_DEADLINE;
  let [items, charged] = [0, 0];
  let lowerBound: true | undefined;
  // Only one item is held at a time, so the largest is what counts.
  function hold(bytes: number): void {
    if (bytes > charged) account.charge(bytes - charged);
    charged = Math.max(charged, bytes);
  }
  const splitter = new Splitter(path, (json) => {
    const text = json.toString();
    if (json.length > BYTES_PER_TURN) requireRoomToParse(text, (bytes) => hold(json.length + bytes));
    if (items === 0 && text.trim() === "") return;
    onItem(api.check(item, parseJson(api.connection.url, text)));
    items++;
  });

  async function* sift(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let [size, nextTurnAt] = [0, BYTES_PER_TURN];
    for await (const chunk of body) {
      yield splitter.split(chunk);
      size += chunk.length;
      const held = splitter.item.reduce((sum, { length }) => sum + length, 0);
      const isTooLarge = held > MAX_RESPONSE_BYTES || size > MOST_BYTES;
      if (splitter.isInList && items > 0 && (isTooLarge || performance.now() > stopAt)) {
        lowerBound = true;
        yield Buffer.from(`]${"}".repeat(path.length)}`);
        return;
      }
      if (held > MAX_RESPONSE_BYTES) throw responseTooLarge();
      hold(held);
      if (size < nextTurnAt) continue;
      nextTurnAt = size + BYTES_PER_TURN;
      await account.takeTurn();
    }
  }
  return { rest: await api.json(rest, { ...request, sift }), lowerBound };
}
