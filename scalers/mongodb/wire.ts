// Commands over MongoDB's OP_MSG. MongoDB's own driver cannot be given a socket, so it would buffer answers of
// any size, and dial whatever address a server names.
import { deserialize, serialize } from "bson";
import { BoundedSocket } from "../kit/index.js";
import { responseTooLarge } from "../kit/values/limits.js";

export type Document = Record<string, unknown>;

const OP_MSG = 2013;
// The length, two ids, the operation, the flags and the kind of the one section.
const HEADER_BYTES = 21;
const OPERATION_AT = 12;
// The longest answer is a greeting that names 50 members. Decoding one cannot be interrupted.
const MOST_BYTES = 128 * 1024;

/** The server's refusal of a command. Its message may quote documents, so only its code is kept. */
export class CommandError extends Error {
  constructor(
    readonly number: number,
    codeName: unknown,
  ) {
    super(
      `error ${number}${typeof codeName === "string" && /^[A-Za-z]{1,64}$/.test(codeName) ? ` (${codeName})` : ""}`,
    );
  }
}

/** One connection, which takes one command at a time. */
export class Wire {
  readonly socket: BoundedSocket;
  #waiting: { resolve(reply: Document): void; reject(error: Error): void } | undefined;
  #chunks: Buffer[] = [];
  #received = 0;
  #length: number | undefined;
  #requestId = 0;

  constructor(readonly address: string) {
    this.socket = new BoundedSocket(`${address} does not speak MongoDB; check the port`, MOST_BYTES);
    this.socket.on("close", () => this.#waiting?.reject(this.#endedBy()));
  }

  async command(database: string, command: Document): Promise<Document> {
    if (this.socket.destroyed) throw this.#endedBy();
    if (this.#requestId === 0) this.socket.on("data", (chunk: Buffer) => this.#receive(chunk));
    const body = serialize({ ...command, $db: database }, { ignoreUndefined: true });
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeInt32LE(HEADER_BYTES + body.length);
    header.writeInt32LE(++this.#requestId, 4);
    header.writeInt32LE(OP_MSG, OPERATION_AT);
    const reply = await new Promise<Document>((resolve, reject) => {
      this.#waiting = { resolve, reject };
      this.socket.write(Buffer.concat([header, body]));
    });
    if (!reply.ok) throw new CommandError(Number(reply.code), reply.codeName);
    return reply;
  }

  #endedBy(): Error {
    return this.socket.errored ?? new Error("the connection was closed");
  }

  // Whatever this throws ends the connection.
  #receive(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#received += chunk.length;
    if (this.#received < HEADER_BYTES) return;
    if (this.#length === undefined) {
      const header = Buffer.concat(this.#chunks, HEADER_BYTES);
      if (header.readInt32LE(OPERATION_AT) !== OP_MSG || !this.#waiting) throw new Error("not a reply");
      this.#length = header.readUInt32LE();
      if (this.#length > MOST_BYTES) throw responseTooLarge(MOST_BYTES);
    }
    if (this.#received < this.#length) return;
    const body = Buffer.concat(this.#chunks).subarray(HEADER_BYTES);
    // A checksum may follow the document.
    this.#waiting?.resolve(deserialize(body.subarray(0, body.readInt32LE()), { promoteBuffers: true }));
    this.#waiting = this.#length = undefined;
    this.#chunks = [];
    this.#received = 0;
  }
}
