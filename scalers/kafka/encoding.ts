// The types of Kafka's protocol. The client libraries allocate whatever length a broker announces.
import { MetricError } from "../kit/index.js";

/** Pieces of a message, to be joined once. */
export type Encoded = Buffer | Encoded[];

function integer(size: number, value: number): Buffer {
  const bytes = Buffer.allocUnsafe(size);
  bytes.writeIntBE(value, 0, size);
  return bytes;
}

export const int8 = (value: number): Encoded => integer(1, value);
export const int16 = (value: number): Encoded => integer(2, value);
export const int32 = (value: number): Encoded => integer(4, value);
export const string = (text: string): Encoded => [int16(Buffer.byteLength(text)), Buffer.from(text)];
export const sized = (bytes: Buffer): Encoded => [int32(bytes.length), bytes];
export const list = (items: Encoded[]): Encoded => [int32(items.length), items];

export function int64(value: number): Encoded {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigInt64BE(BigInt(value));
  return bytes;
}

export function join(encoded: Encoded): Buffer {
  const pieces: Buffer[] = [];
  const add = (part: Encoded): void => (Array.isArray(part) ? part.forEach(add) : void pieces.push(part));
  add(encoded);
  return Buffer.concat(pieces);
}

/** Throws a RangeError for a message that is shorter than it says. A null reads as empty. */
export class Decoder {
  #at = 0;
  #items = 0;

  constructor(
    private readonly message: Buffer,
    private readonly mostItems: number,
  ) {}

  int16(): number {
    return this.message.readInt16BE(this.skip(2));
  }

  int32(): number {
    return this.message.readInt32BE(this.skip(4));
  }

  int64(): number {
    return Number(this.message.readBigInt64BE(this.skip(8)));
  }

  string(): string {
    return this.message.toString("utf8", this.skip(this.int16()), this.#at);
  }

  bytes(): Buffer {
    return this.message.subarray(this.skip(this.int32()), this.#at);
  }

  list<T>(item: () => T, most = this.mostItems): T[] {
    const length = Math.max(this.int32(), 0);
    if ((this.#items += length) > this.mostItems || length > most)
      throw new MetricError(
        "RESOURCE_EXHAUSTED",
        `Kafka's answer has more than the limit of ${length > most ? most : this.mostItems} items`,
      );
    const items: T[] = [];
    while (items.length < length) items.push(item());
    return items;
  }

  skipList(bytesPerItem: number): void {
    this.skip(this.int32() * bytesPerItem);
  }

  /** Returns where the skipped bytes start. */
  skip(size: number): number {
    const start = this.#at;
    this.#at += Math.max(size, 0);
    if (this.#at > this.message.length) throw new RangeError("the message is cut short");
    return start;
  }
}
