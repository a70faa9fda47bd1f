// A library that loads from node_modules may still break in the bundle, and only on its scaler's first read.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { startEventHubs } from "../../lab/event-hubs.js";
import { startExternalScaler } from "../../lab/external-scaler.js";
import { freePort } from "../../lab/ports.js";
import { scratchFolder } from "../../lab/processes.js";
import { startProxy } from "../../lab/proxy.js";
import { startEntra, startServiceBus } from "../../lab/service-bus.js";
import { result, startSqlServer } from "../../lab/sql-server.js";

const READER = `
  import dns from "node:dns";
  import { syncBuiltinESMExports } from "node:module";
  import { openTrigger } from "./scalers/contract/harness.js";
  import { builtInScaler } from "./scalers/built-in.js";
  // Only the test's proxy knows this name, and no query for it may leave the machine.
  const { lookup } = dns;
  dns.lookup = (host, ...rest) => host === "backend.test" ? rest.at(-1)(new Error("unknown")) : lookup(host, ...rest);
  syncBuiltinESMExports();
  for (const [type, trigger] of JSON.parse(process.argv[2])) {
    const open = await openTrigger(await builtInScaler(type), trigger);
    console.log(await open.read({ timeoutMs: 20000 }).then(({ samples }) => String(samples[0].value), (error) => error.message));
    await open.close();
  }`;

test("each library works from a split bundle, and lets the process end", { timeout: 90_000 }, async () => {
  const outdir = scratchFolder("scalers");
  await build({
    stdin: { contents: READER, resolveDir: join(import.meta.dirname, "../../..") },
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    external: ["pg-native"],
    banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
  });

  await startProxy();
  const [grpc, entra] = [await startExternalScaler(), await startEntra()];
  const bus = await startServiceBus({ entra });
  const web = createServer((_request, response) => response.end("n: 3"));
  await once(web.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void [grpc.stop(), entra.stop(), bus.stop(), web.close()]);
  const sqlServer = await startSqlServer({ answer: () => result({ n: "int" }, [[5]]) });
  grpc.metrics.jobs.value = 1;
  bus.queues.orders = 2;
  const closed = `127.0.0.1:${await freePort()}`;
  const refused = `cannot read from ${closed}: ECONNREFUSED`;
  const identity = { podIdentity: { provider: "azure-workload" }, permissions: { podIdentity: true } };

  const hubs = await startEventHubs([]);
  const hubLogin = {
    connection: hubs.connection,
    storageConnection: `BlobEndpoint=http://${closed};SharedAccessSignature=sig=s`,
  };

  const reads = [
    ["azure-eventhub", { metadata: { eventHubName: "orders" }, auth: hubLogin }, "0"],
    ["external", { metadata: { scalerAddress: grpc.address } }, "1"],
    [
      "azure-servicebus",
      { ...identity, metadata: { ...bus.location, queueName: "o.*", useRegex: "true" } },
      "2",
    ],
    [
      "metrics-api",
      { metadata: { url: `http://127.0.0.1:${web.address().port}`, format: "yaml", valueLocation: "n" } },
      "3",
    ],
    [
      "cron",
      { metadata: { timezone: "UTC", start: "0 0 1 1 *", end: "* * * * *", desiredReplicas: "4" } },
      "4",
    ],
    [
      "metrics-api",
      { metadata: { url: `http://backend.test:${web.address().port}`, format: "yaml", valueLocation: "n" } },
      "3",
    ],
    ["rabbitmq", { metadata: { host: `amqp://${closed}`, queueName: "q" } }, refused],
    [
      "mysql",
      { metadata: { query: "SELECT 1" }, auth: { connectionString: `app@tcp(${closed})/` } },
      refused,
    ],
    [
      "mongodb",
      { metadata: { connectionString: `mongodb://${closed}`, dbName: "d", collection: "c", query: "{}" } },
      refused,
    ],
    [
      "etcd",
      { metadata: { endpoints: grpc.address, watchKey: "k" } },
      `Range at ${grpc.address} failed with UNIMPLEMENTED; see etcd's log`,
    ],
    [
      "influxdb",
      {
        metadata: {
          serverURL: `http://${grpc.address}`,
          influxVersion: "3",
          database: "d",
          metricKey: "n",
          query: "q",
        },
      },
      `DoGet at ${grpc.address} failed with UNIMPLEMENTED; check that serverURL is InfluxDB 3`,
    ],
    ["mssql", { metadata: { query: "SELECT 1", host: "127.0.0.1", port: `${sqlServer.port}` } }, "5"],
    ["redis", { metadata: { address: closed, listName: "l" } }, refused],
  ];
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [join(outdir, "stdin.mjs"), JSON.stringify(reads)],
    {
      env: { ...process.env, ...entra.env },
      timeout: 60_000,
    },
  );
  expect(stdout.trim().split("\n")).toEqual(reads.map(([, , expected]) => expected));
});
