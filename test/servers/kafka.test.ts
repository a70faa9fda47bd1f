// Offsets come from librdkafka's mock cluster. TLS, SASL and damaged answers come from a stand-in in front of it.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FETCH } from "../../scalers/kafka/apis.js";
import { Decoder } from "../../scalers/kafka/encoding.js";
import { apacheKafka, kafka as scaler } from "../../scalers/kafka/index.js";
import { leadingMarkers } from "../../scalers/kafka/markers.js";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { API, int16, int32, int64, startKafkaFront, string } from "../lab/kafka-front.js";
import { kcat, startKafka } from "../lab/kafka.js";
import { open, readValue } from "../lab/triggers.js";

let kafka, authority, serving;

beforeAll(async () => {
  [kafka, authority] = await Promise.all([startKafka(), createAuthority("kafka")]);
  serving = await serverCertificate(authority);
  await Promise.all([kafka.produce("orders", 0, 10), kafka.produce("refunds", 2, 3)]);
  await kafka.consume("billing", 4, "orders");
});

const trigger = (metadata, auth = {}, { servers } = kafka) => ({
  auth,
  metadata: {
    bootstrapServers: servers,
    consumerGroup: "billing",
    topic: "orders",
    offsetResetPolicy: "earliest",
    ...metadata,
  },
});

test.each([
  ["what the group has not committed", {}, 6],
  ["1 for each partition with no commit", { offsetResetPolicy: "latest" }, 9],
  ["0 for those, if asked", { offsetResetPolicy: "latest", scaleToZeroOnInvalidOffset: "true" }, 6],
  ["everything, for a new group", { consumerGroup: "new" }, 10],
  ["no more than four consumers' worth", { lagThreshold: "1" }, 4],
  ["only the chosen partitions", { partitionLimitation: "1-3" }, 0],
  ["the sum over several topics", { topic: "orders, refunds" }, 9],
])("the lag is %s", async (_, metadata, lag) => {
  expect(await readValue(scaler, trigger(metadata))).toBe(lag);
});

test("an ExternalMetric gets each topic's whole lag", async () => {
  const metadata = { topic: "orders,refunds", lagThreshold: "1" };
  const { samples } = await (await open(apacheKafka, { ...trigger(metadata), series: "many" })).read();
  expect(samples).toMatchObject([
    { value: 6, labels: { topic: "orders" } },
    { value: 3, labels: { topic: "refunds" } },
  ]);
});

test("a partition that stays stuck stops counting, and stays active", async () => {
  const { read } = await open(scaler, trigger({ excludePersistentLag: "true" }));
  const same = { activity: 6, completed: 4, consumers: { most: expect.any(Number) } };
  expect((await read({ now: () => 0 })).samples).toEqual([{ value: 6, backlog: 6, ...same }]);
  expect((await read({ now: () => 15_000 })).samples).toEqual([{ value: 0, backlog: 0, ...same }]);
});

test("a missing topic is an error, and reading does not create it", async () => {
  await expect(readValue(scaler, trigger({ topic: "ordres" }))).rejects.toThrow(
    /UNKNOWN_TOPIC.* ordres; check/,
  );
  expect(await kafka.topics()).not.toContain("ordres");
});

test("a bootstrap server that is down is passed over", async () => {
  expect(await readValue(scaler, trigger({ bootstrapServers: `127.0.0.1:1,${kafka.servers}` }))).toBe(6);
});

test("200 triggers share one connection per broker, and one metadata refresh", async () => {
  const front = await startKafkaFront(kafka);
  const { client, prepared } = await open(scaler, trigger({}, {}, front));
  const context = { signal: AbortSignal.timeout(30_000), now: Date.now, remember: (_, create) => create() };
  const queryOf = (group) => ({ ...prepared.query, selection: { ...prepared.query.selection, group } });
  const reads = Array.from({ length: 200 }, (_, n) => scaler.read(client, queryOf(`group-${n}`), context));
  expect(new Set((await Promise.all(reads)).map(({ samples }) => samples[0].value))).toEqual(new Set([10]));
  expect([front.connections, front.count(API.Metadata)]).toEqual([3, 1]);
  const API_VERSIONS = 18;
  expect(new Set(front.requests.map(({ key }) => key))).toEqual(
    new Set([API.Metadata, API.FindCoordinator, API.OffsetFetch, API.ListOffsets, API_VERSIONS]),
  );
});

test("a short lag is fetched once, to see that the topic has no transactions", async () => {
  const front = await startKafkaFront(kafka);
  const fetched = [];
  front.alter = (key, body) => (key === API.Fetch && fetched.push(body), body);
  const { value } = await open(scaler, trigger({ topic: "refunds" }, {}, front));
  expect([await value(), await value()]).toEqual([3, 3]);
  expect(fetched).toHaveLength(1);
  const [{ partitions }] = FETCH.decode(new Decoder(fetched[0], 10), 10);
  expect(leadingMarkers(partitions[0].records, { offset: 0, end: 3 })).toEqual({ count: 0, isPlain: true });
});

describe("a damaged answer", () => {
  const listOffsetsWith = (...partitions) =>
    Buffer.concat([int32(0), int32(1), string("orders"), int32(partitions.length), ...partitions]);
  const notLeader = Buffer.concat([int32(0), int16(6), int64(-1), int64(-1)]);

  async function behind(key, answer, times = Infinity, metadata = {}) {
    const front = await startKafkaFront(kafka);
    front.alter = (found, body) => (found === key && times-- > 0 ? answer : body);
    return readValue(scaler, trigger(metadata, {}, front));
  }

  test("that leaves a partition out is an error", () =>
    expect(behind(API.ListOffsets, listOffsetsWith())).rejects.toThrow(
      /no end offset for partition 0 of orders/,
    ));

  test("from a leader that has moved is asked again", async () => {
    expect(await behind(API.ListOffsets, listOffsetsWith(notLeader), 1)).toBe(6);
  });

  test("that is cut short is an error", () =>
    expect(behind(API.OffsetFetch, int16(0))).rejects.toThrow(/OffsetFetch that cannot be read/));

  // The mock cluster cannot list a group's topics, so the stand-in gives that one answer.
  const groupWith = (...topics) =>
    Buffer.concat([
      int32(0),
      int32(topics.length),
      ...topics.flatMap((topic) => [string(topic), int32(0)]),
      int16(0),
    ]);

  test("without a topic, all of the group's topics count", async () => {
    expect(await behind(API.OffsetFetch, groupWith("orders", "refunds"), 1, { topic: "" })).toBe(9);
  });

  test("without a topic, a group with no offsets is an error", () =>
    expect(behind(API.OffsetFetch, groupWith(), 1, { topic: "" })).rejects.toThrow(
      /has committed no offset/,
    ));
});

describe("logging in", () => {
  const account = { username: "scaler", password: "s3cret word" };
  const secureFront = (login) => startKafkaFront(kafka, { tls: serving, login });
  const secure = (auth, front, metadata) =>
    trigger(metadata, { tls: "enable", ca: authority.cert, ...auth }, front);

  test.each([
    ["plaintext", "PLAIN"],
    ["scram_sha256", "SCRAM-SHA-256"],
    ["scram_sha512", "SCRAM-SHA-512"],
  ])(
    "with %s works, as it does for librdkafka, and a wrong password is not repeated",
    async (sasl, mechanism) => {
      const plain = await startKafkaFront(kafka, { login: account });
      const settings = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": mechanism,
        "sasl.username": account.username,
        "sasl.password": account.password,
      };
      const flags = Object.entries(settings).flatMap((setting) => ["-X", setting.join("=")]);
      expect(await kcat(["-b", plain.servers, ...flags, "-L"])).toContain("orders");

      const front = await secureFront(account);
      expect(await readValue(scaler, secure({ sasl, ...account }, front))).toBe(6);
      const error = await readValue(scaler, secure({ sasl, ...account, password: "wr0ng" }, front)).catch(
        (e) => e,
      );
      expect(error).toMatchObject({
        code: "FAILED_PRECONDITION",
        message: expect.stringMatching(/check the credentials/),
      });
      expect(error.message).not.toContain("wr0ng");
    },
  );

  test("refuses a server that asks for more SCRAM iterations than any needs", async () => {
    const front = await secureFront({ ...account, iterations: 2e9 });
    await expect(readValue(scaler, secure({ sasl: "scram_sha256", ...account }, front))).rejects.toThrow(
      /did not complete a safe SCRAM-SHA-256 login/,
    );
  });

  test("happens again before the broker's session ends", async () => {
    const front = await secureFront({ ...account, lifetimeMs: 1 });
    const { value } = await open(scaler, secure({ sasl: "plaintext", ...account }, front));
    await value();
    const before = front.connections;
    expect(await value()).toBe(6);
    expect(front.connections).toBeGreaterThan(before);
  });

  test("with a client certificate works, and an unknown CA does not", async () => {
    const front = await startKafkaFront(kafka, {
      tls: { ...serving, ca: authority.cert, requestCert: true },
    });
    const { cert, key } = await clientCertificate(authority, "scaler");
    expect(await readValue(scaler, secure({ cert, key }, front))).toBe(6);
    await expect(readValue(scaler, secure({ cert, key, ca: "" }, front))).rejects.toThrow(/cannot read from/);
  });

  test("with OAuth asks for one token, and sends the extensions", async () => {
    const asked = [];
    const issuer = createServer(async (request, response) => {
      asked.push(await text(request));
      response.end(JSON.stringify({ access_token: "t0ken", expires_in: 3600 }));
    });
    await once(issuer.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void issuer.close());
    const front = await secureFront({
      acceptsToken: (token, { pool }) => token === "t0ken" && pool === "p1",
    });
    const oauth = {
      sasl: "oauthbearer",
      ...account,
      scopes: "a,b",
      oauthTokenEndpointUri: `http://127.0.0.1:${issuer.address().port}`,
    };
    expect(await readValue(scaler, secure({ ...oauth, oauthExtensions: "pool=p1" }, front))).toBe(6);
    expect(asked).toEqual(["grant_type=client_credentials&scope=a+b"]);
    const refused = await open(
      scaler,
      secure(oauth, front, { bootstrapServers: front.servers.split(",")[0] }),
    );
    for (const tokensSoFar of [2, 3]) {
      await expect(refused.value()).rejects.toThrow(/refused the login/);
      expect(asked).toHaveLength(tokensSoFar);
    }
  });

  test.each([
    [scaler, { sasl: "oauthbearer", saslTokenProvider: "aws_msk_iam" }],
    [apacheKafka, { sasl: "aws_msk_iam" }],
  ])("with MSK IAM sends a signed URL (%#)", async (type, metadata) => {
    let url;
    const front = await secureFront({
      acceptsToken: (token) => (url = new URL(Buffer.from(token, "base64url").toString())),
    });
    const keys = { awsAccessKeyID: "AKID", awsSecretAccessKey: "not-a-real-key" };
    expect(await readValue(type, secure(keys, front, { ...metadata, awsRegion: "eu-west-1" }))).toBe(6);
    expect(url.origin).toBe("https://kafka.eu-west-1.amazonaws.com");
    expect(Object.fromEntries(url.searchParams)).toMatchObject({
      Action: "kafka-cluster:Connect",
      "X-Amz-Credential": expect.stringMatching(/^AKID\/\d{8}\/eu-west-1\/kafka-cluster\/aws4_request$/),
      "X-Amz-Expires": "900",
      "X-Amz-SignedHeaders": "host",
      "X-Amz-Signature": expect.stringMatching(/^[\da-f]{64}$/),
    });
  });
});
