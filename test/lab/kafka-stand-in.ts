// A Kafka cluster for what the mock cluster lacks: retention, transaction markers, ACLs and slow logins. It follows
// the protocol guide at kafka.apache.org/protocol, in the oldest versions that Kafka 4 speaks and a lag can use.
import { once } from "node:events";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";
import { int16, int32, int64, onMessages, sized, string } from "./kafka-front.js";

const list = (items) => Buffer.concat([int32(items.length), ...items.flat()]);
const VERSIONS = { 1: 4, 2: 1, 3: 4, 9: 3, 10: 1, 17: 1, 18: 0, 36: 0 };
const ATTRIBUTES = { plain: 0, message: 0x10, marker: 0x30 };
const TOPIC_AUTHORIZATION_FAILED = 29;

/** The 61 bytes of a batch's header, and a record that nobody reads. */
const batch = (offset, kind) =>
  Buffer.concat([
    int64(offset),
    sized(int32(0), Buffer.of(2), int32(0), int16(ATTRIBUTES[kind]), Buffer.alloc(38 + 17)),
  ]);

/**
 * One topic, `orders`. Each partition is `{ start, end, committed, tail }`, where `tail` gives the kind of each of the
 * last offsets. Broker n leads partition n, and the last broker is the coordinator. The bootstrap address is another.
 */
export async function startKafkaStandIn(partitions, { mayRead = true, beforeLogin = async () => {} } = {}) {
  const cluster = { requests: [] };
  const brokerAt = (id) => [int32(id), string("127.0.0.1"), int32(ports[id])];

  /** Reads a request's partitions, which start at `at` and have `size` bytes each after their number. */
  function forEach(body, at, size, answer) {
    const first = at + 4 + string("orders").length + 4;
    const rows = Array.from({ length: body.readInt32BE(first - 4) }, (_, index) => {
      const row = body.subarray(first + index * (4 + size));
      return [
        int32(row.readInt32BE()),
        ...answer(partitions[row.readInt32BE()], size && Number(row.readBigInt64BE(4))),
      ];
    });
    return list([[string("orders"), list(rows)]]);
  }

  const answers = {
    1: (body) => [
      int32(0),
      forEach(body, 17, 12, ({ end, tail = [] }, offset) => {
        const records = Array.from({ length: end - offset }, (_, n) =>
          batch(offset + n, tail.at(offset + n - end) ?? "plain"),
        );
        const error = int16(mayRead ? 0 : TOPIC_AUTHORIZATION_FAILED);
        return [error, int64(end), int64(end), int32(-1), sized(...(mayRead ? records : []))];
      }),
    ],
    2: (body) => [
      forEach(body, 4, 8, ({ start = 0, end }, time) => [
        int16(0),
        int64(-1),
        int64(time === -2 ? start : end),
      ]),
    ],
    3: () => [
      int32(0),
      list(partitions.map((_, id) => [...brokerAt(id), int16(-1)])),
      string("cluster"),
      int32(0),
      list([
        [
          ...[int16(0), string("orders"), Buffer.of(0)],
          list(
            partitions.map((_, id) => [int16(0), int32(id), int32(id), list([int32(id)]), list([int32(id)])]),
          ),
        ],
      ]),
    ],
    9: (body) => [
      int32(0),
      forEach(body, 2 + body.readInt16BE(), 0, ({ committed = -1 }) => [
        int64(committed),
        string(""),
        int16(0),
      ]),
      int16(0),
    ],
    10: () => [int32(0), int16(0), int16(-1), ...brokerAt(partitions.length - 1)],
    17: () => [int16(0), list([string("PLAIN")])],
    18: () => [
      int16(0),
      list(Object.entries(VERSIONS).map(([key, version]) => [key, version, version].map(int16))),
    ],
    36: (_, id) => beforeLogin(id).then(() => [int16(0), int16(-1), int32(0)]),
  };

  const ports = await Promise.all(
    [...partitions, "bootstrap"].map(async (_, id) => {
      const server = createServer((socket) =>
        onMessages(socket.setNoDelay(), async (message) => {
          const key = message.readInt16BE();
          cluster.requests.push(key);
          const answer = await answers[key](message.subarray(10 + message.readInt16BE(8)), id);
          socket.write(sized(message.subarray(4, 8), ...answer));
        }),
      );
      await once(server.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => void server.close());
      return server.address().port;
    }),
  );
  return Object.assign(cluster, { bootstrap: `127.0.0.1:${ports.at(-1)}` });
}
