// A real replica set of two and a hidden, delayed member, set up through MongoDB's own driver. Only the SRV records are a stand-in.
import { chmodSync } from "node:fs";
import { Binary, Long, MongoClient, ObjectId } from "mongodb";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { mongodb } from "../../scalers/mongodb/index.js";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { folderWith } from "../lab/command.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { programFrom } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

const dns = vi.hoisted(() => ({ resolveSrv: vi.fn(), resolveTxt: vi.fn() }));
vi.mock("node:dns/promises", () => dns);

const PASSWORD = "p@ss/wö\u00a0rd";
const LOGIN = `app:${encodeURIComponent(PASSWORD)}@`;
const ID = "65a000000000000000000001";
let hosts, hidden, admin, authority, client;

const open = (connectionString, metadata, auth) =>
  opened(mongodb, {
    metadata: { dbName: "shop", collection: "orders", query: '{"state": "new"}', ...metadata },
    auth: { connectionString, ...auth },
  });
const value = async (...trigger) => (await open(...trigger)).value();
const uri = (options = "") => `mongodb://${LOGIN}${hosts.join()}/shop?${options}`;
const hello = () => admin.db("admin").command({ hello: 1 });

beforeAll(async () => {
  const mongod = programFrom("mongodb=8", "mongod");
  authority = await createAuthority("lab");
  client = await clientCertificate(authority, "reader");
  const { cert, key } = await serverCertificate(authority);
  const files = folderWith({ "server.pem": cert + key, "ca.pem": authority.cert, key: "sharedbymembers" });
  chmodSync(`${files}/key`, 0o600);
  const ports = [await freePort(), await freePort(), await freePort()];
  [hidden, ...hosts] = ports.map((port) => `127.0.0.1:${port}`);
  const start = (port) => {
    const server = startProcess(mongod, [
      ...[`--port=${port}`, "--bind_ip=127.0.0.1", "--nounixsocket", `--dbpath=${scratchFolder("mongodb")}`],
      ...["--replSet=lab", `--keyFile=${files}/key`, "--tlsMode=allowTLS", `--tlsCAFile=${files}/ca.pem`],
      ...[`--tlsCertificateKeyFile=${files}/server.pem`, "--tlsAllowConnectionsWithoutCertificates"],
    ]);
    return server.ready(() => server.output.includes("Waiting for connections"));
  };
  await Promise.all(ports.map(start));

  admin = new MongoClient(`mongodb://${hosts[0]}/?directConnection=true`);
  const members = hosts.map((host, _id) => ({ _id, host }));
  await admin.db("admin").command({ replSetInitiate: { _id: "lab", members: members.slice(0, 1) } });
  await until("it is the primary", async () => (await hello()).isWritablePrimary);
  await admin.db("admin").command({ createUser: "root", pwd: "root", roles: ["root"] });
  await admin.close();
  admin = new MongoClient(`mongodb://root:root@${hosts[0]}/?replicaSet=lab`);
  const shop = admin.db("shop");
  const privileges = [{ resource: { db: "shop", collection: "" }, actions: ["find"] }];
  await shop.command({ createRole: "finder", privileges, roles: [] });
  await shop.command({ createUser: "app", pwd: PASSWORD, roles: ["finder"] });
  await admin.db("$external").command({ createUser: "CN=reader", roles: [{ role: "finder", db: "shop" }] });
  await shop.collection("orders").insertMany([
    {
      _id: new ObjectId(ID),
      state: "new",
      at: new Date("2020-01-01"),
      size: 1,
      n: Long.fromString("9007199254740993"),
    },
    { state: "new", at: new Date("2024-01-01"), size: 3 },
    { state: "newer", size: 7, tag: new Binary(Buffer.from("abcd")) },
  ]);
  const { config } = await admin.db("admin").command({ replSetGetConfig: 1 });
  members.push({ _id: 2, host: hidden, hidden: true, priority: 0, votes: 0, secondaryDelaySecs: 3600 });
  await admin.db("admin").command({ replSetReconfig: { ...config, version: config.version + 1, members } });
  await until("the second member has caught up", async () => {
    const status = await admin.db("admin").command({ replSetGetStatus: 1 });
    return (
      status.members.slice(1).every(({ stateStr }) => stateStr === "SECONDARY") &&
      status.votingMembersCount === 2
    );
  });
}, 600_000);
afterAll(() => admin?.close());

test.for([
  ['{"state": "new"}', 2],
  ["{}", 3],
  ['{"state": "gone"}', 0],
  [`{"_id": {"$oid": "${ID}"}}`, 1],
  ['{"at": {"$lt": {"$date": "2022-01-01T00:00:00Z"}}}', 1],
  ['{"at": {"$gt": {"$date": {"$numberLong": "0"}}}}', 2],
  ['{"n": {"$numberLong": "9007199254740993"}}', 1],
  ['{"state": {"$regex": "^new", "$ne": "new"}}', 1],
  ['{"size": {"$gte": 2}, "size": {"$lt": 5}}', 1],
  ['{"$or": [{"size": 1}, {"size": 3}], "$or": [{"size": 3}, {"size": 7}]}', 1],
  ['{"tag": {"$binary": "YWJjZA==", "$type": "00"}}', 1],
  ['{"tag": {"$binary": {"base64": "YWJjZA==", "subType": "00"}}}', 1],
])("%s counts %i", async ([query, count]) => expect(await value(uri(), { query })).toBe(count));

test.for([
  [{ collection: "odrers" }, /no collection odrers in shop/],
  [{ dbName: "other" }, /Unauthorized/],
  [{ query: '{"$out": "copy"}' }, /check the operators/],
  [{ query: '{"at": {"$date": "soon"}}' }, /not valid Extended JSON/],
])("%j is not 0", async ([metadata, message]) =>
  expect(await failureOf(value(uri(), metadata))).toMatch(message),
);

test("too many to count in time give a lower bound, and a slow search that finds none is an error", async () => {
  await admin
    .db("shop")
    .collection("many")
    .insertMany(Array.from({ length: 20_000 }, () => ({ size: 20_000 })));
  const slowly = (least) => JSON.stringify({ $expr: { $gt: [{ $sum: { $range: [0, "$size"] } }, least] } });
  const read = async (least) =>
    (await open(uri(), { collection: "many", query: slowly(least), timeout: "3s" })).read();
  const { samples, lowerBound } = await read(0);
  expect([samples[0].value >= 10, samples[0].value < 20_000, lowerBound]).toEqual([true, true, true]);
  expect(await failureOf(read(1e15))).toMatch(/add an index or raise timeout/);
});

test("logs in with separate fields, either SCRAM, or a certificate", async () => {
  const [host, port] = hosts[0].split(":");
  expect(await value("", { host, port, username: "app" }, { password: PASSWORD })).toBe(2);
  expect(await value(uri("authMechanism=SCRAM-SHA-1"))).toBe(2);
  const auth = { tls: "enable", ca: authority.cert, cert: client.cert, key: client.key };
  expect(await value(`mongodb://${hosts[0]}/?authMechanism=MONGODB-X509`, {}, auth)).toBe(2);
  expect(await failureOf(value(uri("tls=true")))).toMatch(/CERT|VERIFY/);
  expect(await failureOf(value(`mongodb://app:mistaken@${hosts[0]}/shop`))).toMatch(
    /^FAILED_PRE.*check the user/,
  );
});

test("finds the primary from a secondary, past a member that is down", async () => {
  expect(await value(`mongodb://${LOGIN}127.0.0.1:${await freePort()},${hosts[1]}/shop`)).toBe(2);
  expect(await value(`mongodb://${LOGIN}${hosts[1]}/shop?directConnection=true`)).toBe(2);
  expect(await value(uri("readPreference=secondary"))).toBe(2);
  expect(await failureOf(value(uri("replicaSet=other")))).toMatch(/not a member/);
});

test("never reads a hidden member, unless told to", async () => {
  await admin
    .db("shop")
    .collection("orders")
    .insertOne({ state: "late" }, { writeConcern: { w: 2 } });
  const late = (options) =>
    value(`mongodb://${LOGIN}${hidden}/shop?${options}`, { query: '{"state": "late"}' });
  expect(await late("directConnection=true")).toBe(0);
  for (const mode of ["primaryPreferred", "secondary", "secondaryPreferred", "nearest"])
    expect(await late(`readPreference=${mode}`)).toBe(1);
});

test("a member that is named for a direct connection gives a lower bound once it is behind", async () => {
  const direct = (host, options = "") =>
    open(`mongodb://${LOGIN}${host}/shop?directConnection=true${options}`);
  for (const host of hosts) expect(await (await direct(host)).read()).toEqual({ samples: [{ value: 2 }] });
  const { read } = await direct(hidden, "&maxStalenessSeconds=1");
  await expect
    .poll(read, { timeout: 40_000 })
    .toEqual({ samples: [{ value: 2 }], lowerBound: `${hidden} is a secondary that is over 1 s behind` });
});

test("a mongos is told to leave out stale secondaries", { timeout: 200_000 }, async () => {
  const [shardPort, port] = [await freePort(), await freePort()];
  async function start(name, port, flags) {
    const common = [`--port=${port}`, "--bind_ip=127.0.0.1", "--nounixsocket"];
    const server = startProcess(programFrom("mongodb=8", name), [...common, ...flags]);
    await server.ready(() => server.output.includes("Waiting for connections"));
    const client = new MongoClient(`mongodb://127.0.0.1:${port}/?directConnection=true`);
    onTestFinished(() => client.close().then(() => server.stop("SIGKILL")));
    return client;
  }
  const shard = await start("mongod", shardPort, [
    "--configsvr",
    "--replSet=one",
    `--dbpath=${scratchFolder("shard")}`,
  ]);
  const members = [{ _id: 0, host: `127.0.0.1:${shardPort}` }];
  await shard.db("admin").command({ replSetInitiate: { _id: "one", configsvr: true, members } });
  const router = await start("mongos", port, [`--configdb=one/127.0.0.1:${shardPort}`]);
  await router.db("admin").command({ transitionFromDedicatedConfigServer: 1 });
  await router.db("shop").collection("orders").insertOne({ state: "new" });
  await shard.db("shop").command({ profile: 2 });

  for (const options of ["", "readPreference=nearest"])
    expect(await value(`mongodb://127.0.0.1:${port}/?${options}`)).toBe(1);
  const asked = { "command.$readPreference.maxStalenessSeconds": 90, "command.aggregate": "orders" };
  expect(await shard.db("shop").collection("system.profile").countDocuments(asked)).toBe(1);
});

test("leaves a secondary that has fallen behind", async () => {
  const secondary = new MongoClient(`mongodb://root:root@${hosts[1]}/?directConnection=true`);
  onTestFinished(() => secondary.close());
  const trigger = await open(uri("readPreference=secondary&maxStalenessSeconds=13"));
  expect(await trigger.value()).toBe(2);
  await secondary.db("admin").command({ fsync: 1, lock: true });
  try {
    const outcome = () => trigger.value().catch(({ message }) => message);
    await expect.poll(outcome, { timeout: 40_000, interval: 500 }).toMatch(/no up-to-date secondary/);
  } finally {
    await secondary.db("admin").command({ fsyncUnlock: 1 });
  }
});

test("mongodb+srv takes servers and options from DNS, within the domain", async () => {
  const port = Number(hosts[0].split(":")[1]);
  // These records are all that is looked up: their target is an address, whose last labels stand for a domain.
  const srv = `mongodb+srv://${LOGIN}db.0.0.1`;
  dns.resolveTxt.mockResolvedValue([["authSource=shop&replicaSet=lab"]]);
  dns.resolveSrv.mockResolvedValue([{ name: "127.0.0.1", port }]);
  expect(await value(srv, {}, { ca: authority.cert })).toBe(2);
  expect(dns.resolveSrv).toHaveBeenCalledWith("_mongodb._tcp.db.0.0.1");
  dns.resolveSrv.mockResolvedValue([{ name: "localhost", port }]);
  expect(await failureOf(value(srv))).toMatch(/outside its domain/);
});

test("follows an election", async () => {
  const trigger = await open(uri());
  expect(await trigger.value()).toBe(2);
  await admin.db("admin").command({ replSetStepDown: 60 });
  await until("the other is the primary", async () => (await hello()).primary === hosts[1]);
  await admin.db("shop").collection("orders").insertOne({ state: "new" });
  expect(await trigger.value()).toBe(3);
});
