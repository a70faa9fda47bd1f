// Requests and answers on one socket. Many may be in flight, and a broker answers them in order.
import {
  type Account,
  type BoundedSocket,
  MAX_RESPONSE_BYTES,
  MetricError,
  misconfigured,
} from "../kit/index.js";
import { type Api, API_VERSIONS } from "./apis.js";
import { Decoder, int16, int32, join, sized, string } from "./encoding.js";

/** `account` is the read's, if the request is for one read alone. */
export type Send = <Request, Answer>(
  api: Api<Request, Answer>,
  request: Request,
  account?: Account,
) => Promise<Answer>;

const SIZE_BYTES = 4;
const CORRELATION_BYTES = 4;

interface Waiter {
  correlationId: number;
  resolve(body: Buffer): void;
  account?: Account;
}

/** What this throws destroys the socket. */
function onEachMessage(socket: BoundedSocket, onMessage: (message: Buffer) => void): void {
  let chunks: Buffer[] = [];
  let held = 0;
  let needed = SIZE_BYTES;
  socket.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    held += chunk.length;
    while (held >= needed) {
      const bytes = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      needed = SIZE_BYTES + bytes.readUInt32BE();
      if (needed > MAX_RESPONSE_BYTES) throw new Error("too long for a message");
      chunks = [bytes];
      if (held < needed) return;
      onMessage(bytes.subarray(SIZE_BYTES, needed));
      held -= needed;
      chunks = held > 0 ? [bytes.subarray(needed)] : [];
      needed = SIZE_BYTES;
    }
  });
}

/** Asks the broker which versions it speaks. A request on a broken socket never settles: the Redialer fails it. */
export async function requestsOver(socket: BoundedSocket, address: string): Promise<Send> {
  const waiting: Waiter[] = [];
  const spoken = new Map([[API_VERSIONS.key, { oldest: 0, newest: 0 }]]);
  let sent = 0;

  onEachMessage(socket, (message) => {
    const waiter = waiting.shift();
    if (waiter?.correlationId !== message.readInt32BE()) throw new Error("an answer to nothing");
    socket.expectAnswer(waiting[0]?.account);
    waiter.resolve(message.subarray(CORRELATION_BYTES));
  });

  const send: Send = async (api, request, account) => {
    const {
      name,
      key,
      versions: [oldest, newest],
    } = api;
    const theirs = spoken.get(key) ?? { oldest: 0, newest: -1 };
    const version = Math.min(newest, theirs.newest);
    if (version < Math.max(oldest, theirs.oldest))
      throw misconfigured(
        `${address} speaks none of versions ${oldest} to ${newest} of ${name}; Kafka 1.0 or later is needed`,
      );
    const correlationId = sent++ % 2 ** 31;
    const message = join([
      int16(key),
      int16(version),
      int32(correlationId),
      string("plimsoll"),
      api.encode(request, version),
    ]);
    const body = await new Promise<Buffer>((resolve) => {
      if (waiting.push({ correlationId, resolve, account }) === 1) socket.expectAnswer(account);
      socket.write(join(sized(message)));
    });
    try {
      return api.decode(new Decoder(body, api.mostItems), version);
    } catch (error) {
      throw error instanceof MetricError
        ? error
        : misconfigured(`${address} gave an answer to ${name} that cannot be read`);
    }
  };

  for (const { key, ...versions } of await send(API_VERSIONS, undefined)) spoken.set(key, versions);
  return send;
}
