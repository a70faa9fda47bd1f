// What these scalers decide without a server. test/servers has each against its own.
import { deserialize, serialize } from "bson";
import { expect, onTestFinished, test } from "vitest";
import { builtInScaler } from "../../../scalers/built-in.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { filterIn } from "../../../scalers/mongodb/filter.js";
import { parseUri } from "../../../scalers/mongodb/uri.js";
import { parseDsn } from "../../../scalers/mysql/dsn.js";
import { startDns } from "../../lab/dns.js";
import { credentials, externalMetric } from "../../lab/objects.js";
import { externalMetricKind } from "../../../src/rules/definition-kinds.js";
import { servedFrom } from "../catalog/served-from.js";

test.for([
  ["mysql", { connectionString: "u:p/w@tcp(db:3306)/stats_db" }, "mysql-stats_db"],
  ["mysql", { connectionString: "u:p/w@db" }, "mysql-"],
  ["mysql", { dbName: "shop" }, "mysql-shop"],
  ["mysql", {}, undefined],
  ["mongodb", { collection: "demo" }, "mongodb-demo"],
  ["etcd", { watchKey: "length" }, "etcd-length"],
  ["nats-jetstream", { stream: "orders" }, "nats-jetstream-orders"],
  ["temporal", { namespace: "v2", taskQueue: "q", buildId: "b" }, "temporal-v2-q"],
  [
    "temporal",
    { namespace: "v2", taskQueue: "q", workerDeploymentName: "d", workerDeploymentBuildId: "1" },
    "temporal-v2-q-d-1",
  ],
  ["kubernetes-resource", { resourceKind: "ConfigMap", resourceName: "load", key: "n" }, "configmap-load-n"],
])("%s with %j is named %s", async ([type, values, name]) => {
  expect((await builtInScaler(type)).metricName(values)).toBe(name);
});

test("connection strings take IPv6 and default ports", () => {
  expect(parseDsn("app@tcp([::1])/")).toMatchObject({ host: "::1", port: 3306, user: "app", password: "" });
  expect(parseDsn("app:pw@(db:3307)/shop")).toMatchObject({ host: "db", port: 3307, database: "shop" });
  expect(parseUri("mongodb://a,[::1]:1/?SSL=true", "")).toMatchObject({
    seeds: [
      { host: "a", port: 27017 },
      { host: "::1", port: 1 },
    ],
    options: { ssl: "true" },
  });
});

test("a filter keeps its keys in order, and its text as it is", () => {
  const filter = { 'a "b": c': { b: ['x":', "1 y"] }, "": 1 };
  expect(deserialize(serialize(filterIn(JSON.stringify(filter, null, 1))))).toEqual(filter);
  expect([...filterIn('{"2": 0, "1": 0, "2": 1}').entries()]).toEqual([
    ["2", 0],
    ["1", 0],
    ["2", 1],
  ]);
});

test("mongodb+srv asks the name servers of --resolv-conf", async () => {
  const dns = await startDns((name) =>
    name === "_mongodb._tcp.db.shop.test" ? { host: "one.shop.test", port: 1 } : "NXDOMAIN",
  );
  onTestFinished(() => void dns.stop());
  const metadata = { dbName: "d", collection: "c", query: "{}", timeout: "20s" };
  const objects = [
    credentials("login", { connectionString: "mongodb+srv://db.shop.test" }),
    externalMetric("app", { type: "mongodb", metadata, authenticationRef: { name: "login" } }),
  ];
  const { catalog, cache } = servedFrom(objects, { resolvConf: dns.resolvConf });
  const { triggers } = await catalog.find(externalMetricKind, "default", "app");
  await expect(cache.poll(triggers[0].binding, { arrivedAfter: -Infinity })).rejects.toThrow("ENOTFOUND");
  expect(dns.asked).toEqual(["one.shop.test"]);
});

const mysql = (connectionString) => ["mysql", { query: "SELECT 1" }, { connectionString }];
const mongodb = (connectionString, query = "{}") => [
  "mongodb",
  { dbName: "d", collection: "c", query },
  { connectionString },
];
const temporal = (metadata, auth = {}) => [
  "temporal",
  { endpoint: "t:7233", taskQueue: "q", ...metadata },
  auth,
];
const nats = (endpoint) => [
  "nats-jetstream",
  { account: "a", stream: "s", consumer: "c" },
  { natsServerMonitoringEndpoint: endpoint },
];

test.for([
  [...mysql("mysql://app:hunter2@db:3306/shop"), /must have the form/],
  [...mysql("app:hunter2@unix(/run/mysql.sock)/shop"), /must have the form/],
  [...mysql("app:hunter2@tcp(db)/shop?tls=custom"), /must set tls/],
  [...mysql("app:hunter2@tcp(db)/shop?wait_timeout=1,GLOBAL+read_only=0"), /session variable/],
  [...mongodb("mongodb://app:hunter2@x@db"), /percent-encode/],
  [...mongodb("mongodb://%2Frun%2Fmongo.sock"), /does not give an address/],
  [...mongodb("mongodb://db/?tlsCAFile=/ca.pem"), /tlsCAFile is not supported/],
  [...mongodb("mongodb://db/?authMechanism=MONGODB-AWS"), /authMechanism in connectionString must be one of/],
  [...mongodb("mongodb://db", "{state: 1}"), /must be a JSON object/],
  [...mongodb("mongodb://db", '{"n": 9007199254740993}'), /would be rounded/],
  [...temporal({ taskQueue: "q' OR TaskQueue = 'r" }), /taskQueue holds a quote/],
  [...temporal({ queueTypes: "workflows" }), /queueTypes/],
  [...temporal({ workerDeploymentName: "d" }), /must be set together/],
  [...temporal({ workerDeploymentName: "d", workerDeploymentBuildId: "1", buildId: "b" }), /do not apply/],
  [...temporal({}, { apiKey: "hunter2\nx" }), /apiKey/],
  [...nats("app:hunter2@nats:8222"), /must be host:port/],
  ["etcd", { endpoints: "unix:///run/etcd", watchKey: "k" }, {}, /endpoints/],
])("%s refuses %j %j", async ([type, metadata, auth, message]) => {
  const scaler = await builtInScaler(type);
  const prepare = () => prepareTestTrigger(scaler, { metadata, auth });
  expect(prepare).toThrow(message);
  expect(prepare).not.toThrow(/hunter2/);
});
