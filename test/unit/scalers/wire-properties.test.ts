// Whatever a server sends or a user types, the parsers end in a value or an error with a code. None of them keeps more
// than its limit, and one that did not end would time the test out.
import { once } from "node:events";
import { createServer } from "node:net";
import { serialize } from "bson";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { builtInScaler } from "../../../scalers/built-in.js";
import { openTrigger } from "../../../scalers/contract/harness.js";
import { MetricError } from "../../../scalers/contract/index.js";
import { contextFor } from "../../../scalers/contract/prepare.js";
import { parseParameters } from "../../../scalers/contract/parameters.js";
import * as apis from "../../../scalers/kafka/apis.js";
import { Decoder } from "../../../scalers/kafka/encoding.js";
import { leadingMarkers } from "../../../scalers/kafka/markers.js";
import { scram } from "../../../scalers/kit/net/scram.js";
import { filterIn } from "../../../scalers/mongodb/filter.js";
import { MAX_ITEMS, ReplyParser } from "../../../scalers/redis/protocol.js";
import { int16, int32, sized } from "../../lab/kafka-front.js";

const SEEDED = { seed: 7, numRuns: 300 };
const joined = (...parts) =>
  fc
    .array(fc.oneof(...parts), { maxLength: 30, size: "max" })
    .map((all) => Buffer.concat(all.map((part) => Buffer.from(part))));
const lengths = fc.oneof(fc.nat(3), fc.constantFrom(-1, -2, 33_000_000, 2 ** 31 - 1));
const noise = fc.uint8Array({ maxLength: 8 });
const itemsIn = (value) =>
  typeof value === "object" && value !== null && !Buffer.isBuffer(value)
    ? Object.values(value).reduce(
        (sum, inner) => sum + itemsIn(inner),
        Array.isArray(value) ? value.length : 0,
      )
    : 0;

const resp = joined(
  fc.tuple(fc.constantFrom(..."*$:"), lengths).map(([type, length]) => `${type}${length}\r\n`),
  fc.constantFrom("+list\r\n", "+stream\r\n", "-ERR no\r\n", "$4\r\nname\r\n", "\r\n", "*1\r\n".repeat(20)),
  noise,
);
const kafkaBody = joined(lengths.map(int32), fc.nat(2).map(int16), noise);
const bson = fc
  .tuple(
    fc.dictionary(
      fc.constantFrom("ok", "ismaster", "cursor", "code", "hosts"),
      fc.jsonValue({ maxDepth: 2 }),
    ),
    fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 }),
  )
  .map(([document, damage]) => {
    const bytes = Buffer.from(
      serialize({ ok: 1, ismaster: true, ...JSON.parse(JSON.stringify(document).replaceAll("\\u0000", "")) }),
    );
    for (const [at, byte] of damage) bytes[at % bytes.length] = byte;
    return bytes;
  });
function opMsg(body, length = 21 + body.length) {
  const header = Buffer.alloc(21);
  header.writeInt32LE(length);
  header.writeInt32LE(2013, 12);
  return Buffer.concat([header, body]);
}

/** A server that sends the next of `server.answers` for each request, and hangs up after the last. */
async function scripted() {
  const server = createServer((socket) => {
    const answers = [...server.answers];
    socket.on("error", () => {});
    socket.on("data", () =>
      answers.length > 1 ? socket.write(answers.shift()) : socket.end(answers.shift()),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server;
}

async function outcomeOf(type, server, answers, more) {
  const scaler = await builtInScaler(type);
  const [example] = scaler.examples({ port: server.address().port, secret: "" });
  server.answers = answers;
  const trigger = await openTrigger(scaler, {
    metadata: { ...example.metadata, ...more(server.address().port) },
  });
  return trigger
    .read({ timeoutMs: 20_000 })
    .catch((error) => error)
    .finally(trigger.close);
}

const SERVED = {
  redis: () => ({}),
  "redis-streams": () => ({ consumerGroup: "name", lagCount: "1" }),
  kafka: () => ({ sasl: "none" }),
  mongodb: (port) => ({ connectionString: `mongodb://127.0.0.1:${port}/?directConnection=true` }),
};
const versions = sized(int32(0), int16(0), int32(1), int16(3), int16(0), int16(6));
const GROUP_WITHOUT_LAG = "*1\r\n*6\r\n+name\r\n+name\r\n+pending\r\n:0\r\n+last-delivered-id\r\n+0-0\r\n";
/** Sound answers first, since a client rightly waits for the rest of one that is cut short. */
const after = (last, ...openings) =>
  fc.tuple(fc.constantFrom(...openings), last).map(([sound, any]) => [...sound, any]);

describe("a read of whatever a server sends", () => {
  test.each([
    ["redis", after(resp, [], ["+list\r\n"])],
    ["redis-streams", after(resp, ["+stream\r\n"], ["+stream\r\n", GROUP_WITHOUT_LAG])],
    [
      "kafka",
      fc.oneof(
        kafkaBody.map((bytes) => [bytes]),
        kafkaBody.map((body) => [versions, sized(int32(1), body)]),
      ),
    ],
    [
      "mongodb",
      fc.array(
        fc.tuple(bson, fc.option(lengths, { nil: undefined, freq: 2 })).map((parts) => opMsg(...parts)),
        { minLength: 1, maxLength: 3 },
      ),
    ],
  ])(
    "to %s ends in a value or a coded error",
    async (type, answers) => {
      const server = await scripted();
      const ends = fc.asyncProperty(answers, async (answers) => {
        const outcome = await outcomeOf(type, server, answers, SERVED[type]);
        if (outcome.samples) expect(Number.isFinite(outcome.samples[0].value)).toBe(true);
        else expect(outcome).toBeInstanceOf(MetricError);
      });
      await fc.assert(ends, { ...SEEDED, numRuns: 150 });
    },
    60_000,
  );

  const dense = () => Buffer.from(serialize({ ok: 1, list: Array(600_000).fill({}) }));
  test.each([
    ["kafka", "14 bytes that announce 33 million items", () => sized(int32(0), int16(0), int32(33_000_000))],
    ["mongodb", "7 MB of empty documents", () => opMsg(dense())],
    ["redis", "8 MB of numbers", () => `*2000000\r\n${":1\r\n".repeat(2_000_000)}`],
  ])("%s refuses %s without decoding them", async (type, _, answer) => {
    expect(await outcomeOf(type, await scripted(), [answer()], SERVED[type])).toMatchObject({
      code: "RESOURCE_EXHAUSTED",
    });
  });
});

test("a Redis reply never holds more than the limit of items", () => {
  const bounded = fc.property(resp, (bytes) => {
    const replies = [];
    try {
      new ReplyParser((reply) => replies.push(reply)).write(bytes);
    } catch (error) {
      expect(error.message).toMatch(/not a reply|too deep|more than the limit/);
    }
    for (const reply of replies)
      expect(itemsIn(reply)).toBeLessThanOrEqual(Math.min(MAX_ITEMS, bytes.length));
  });
  fc.assert(bounded, SEEDED);
});

test("a Kafka answer never holds more items than bytes", () => {
  const api = fc.constantFrom(...Object.values(apis).filter(({ decode }) => decode));
  const bounded = fc.property(
    api,
    fc.constantFrom(0, 1),
    kafkaBody,
    ({ decode, versions, mostItems }, which, body) => {
      let answer;
      try {
        answer = decode(new Decoder(body, mostItems), versions[which]);
      } catch (error) {
        expect(error instanceof RangeError || error instanceof MetricError).toBe(true);
      }
      expect(itemsIn(answer)).toBeLessThanOrEqual(body.length);
      expect(leadingMarkers(body, { offset: 0, end: 3 }).count).toBeLessThanOrEqual(3);
    },
  );
  fc.assert(bounded, { ...SEEDED, numRuns: 1_000 });
});

test("a MongoDB filter of any JSON object is sent as that object, or refused with a code", () => {
  const key = fc.oneof(fc.string(), fc.constantFrom("$date", "$oid", "$binary", "$or"));
  const same = fc.property(fc.dictionary(key, fc.jsonValue({ maxDepth: 2 })), (object) => {
    const plain = (value) => {
      if (value instanceof Map)
        return Object.fromEntries([...value.entries()].map(([key, inner]) => [key, plain(inner)]));
      return Array.isArray(value) ? value.map(plain) : value;
    };
    const text = JSON.stringify(object);
    if (!/"\$(date|oid|binary)"/.test(text))
      return void expect(JSON.stringify(plain(filterIn(text)))).toBe(text);
    try {
      filterIn(text);
    } catch (error) {
      expect(error).toBeInstanceOf(MetricError);
    }
  });
  fc.assert(same, SEEDED);
});

describe("a connection string", () => {
  const pieces = fc.array(
    fc.oneof(
      fc.constantFrom(
        ..."@:/?&=,%()[]' \\#+;\0",
        "db",
        "::1",
        "3306",
        "tcp(db)",
        "%41",
        "tls=",
        "sslmode=",
        "host=",
        "user=",
        "true",
      ),
      fc.string({ unit: "grapheme", maxLength: 3 }),
    ),
    { maxLength: 14 },
  );
  const KINDS = [
    ["mysql", "connectionString", ["", "app:hunter2@tcp(db)/", "app:hunter2@"], { query: "SELECT 1" }],
    [
      "postgresql",
      "connection",
      ["", "postgres://app:hunter2@", "host=db user=app password=hunter2 "],
      { query: "SELECT 1" },
    ],
    [
      "mongodb",
      "connectionString",
      ["mongodb://", "mongodb://app:hunter2@db/", "mongodb+srv://app:hunter2@"],
      { dbName: "d", collection: "c", query: "{}" },
    ],
    ["rabbitmq", "host", ["amqp://", "amqp://app:hunter2@", "https://app:hunter2@db/"], { queueName: "q" }],
    ["redis", "address", ["", "db:1,"], { listName: "l" }],
    ["kafka", "bootstrapServers", ["", "db:1,"], { consumerGroup: "g" }],
    ["etcd", "endpoints", ["", "https://"], { watchKey: "k" }],
  ];

  function outcome(scaler, parameter, text, others) {
    const input = {
      series: "one",
      namespace: "shop",
      owner: "app",
      metadata: { ...others, [parameter]: text },
      auth: { [parameter]: text },
      env: {},
    };
    const { values, errors } = parseParameters(scaler, input);
    try {
      return errors[0]?.message ?? JSON.stringify(Object.keys(scaler.prepare(values, contextFor(input, {}))));
    } catch (error) {
      expect(error).toBeInstanceOf(MetricError);
      return error.message;
    }
  }

  test.each(KINDS)(
    "of %s is read, or refused with a code and without its password",
    async (type, parameter, starts, others) => {
      const scaler = await builtInScaler(type);
      const safe = fc.property(fc.constantFrom(...starts), pieces, (start, rest) => {
        expect(outcome(scaler, parameter, start + rest.join(""), others)).not.toContain("hunter2");
      });
      fc.assert(safe, SEEDED);
    },
  );

  // Work that grew with the square of the length would take minutes.
  test.each(KINDS)(
    "of %s that repeats itself for 500 kB is read or refused",
    async (type, parameter, starts, others) => {
      const scaler = await builtInScaler(type);
      const ends = fc.property(
        fc.constantFrom(...starts),
        pieces.map((all) => all.slice(0, 2).join("") || "a"),
        (start, unit) => {
          expect(
            outcome(scaler, parameter, `${start}${unit.repeat(500_000 / unit.length)}!`, others),
          ).not.toContain("hunter2");
        },
      );
      fc.assert(ends, { ...SEEDED, numRuns: 15 });
    },
    60_000,
  );
});

describe("SCRAM", () => {
  // The example in RFC 7677.
  const NONCE = "rOprNGfwEbeRWgbNEkqO";
  const BOTH = `${NONCE}%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0`;
  const CHALLENGE = `r=${BOTH},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096`;
  const VERDICT = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";
  async function logIn(...answers) {
    const sent = [];
    const login = { mechanism: "SCRAM-SHA-256", username: "user", password: "pencil" };
    await scram(login, "the server", async (message) => answers[sent.push(message) - 1], NONCE);
    return sent;
  }

  test("sends what the RFC does", async () => {
    expect(await logIn(CHALLENGE, VERDICT)).toEqual([
      `n,,n=user,r=${NONCE}`,
      `c=biws,r=${BOTH},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=`,
    ]);
  });

  test.each([
    [CHALLENGE, "v=AAAA"],
    [CHALLENGE.replace("rOpr", "mine"), VERDICT],
    [CHALLENGE.replace("4096", "4096.5"), VERDICT],
    [CHALLENGE.replace("4096", "1"), VERDICT],
  ])("does not trust %s and %s", (...answers) =>
    expect(logIn(...answers)).rejects.toThrow("did not complete a safe"),
  );
});
