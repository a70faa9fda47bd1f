// The real OpenSearch. The elasticsearch scaler shares its search, so it is read from this server too.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { elasticsearch } from "../../scalers/elasticsearch.js";
import { opensearch } from "../../scalers/opensearch.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { programFrom, runsAsRoot } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";

const NOBODY = 65534;
let url;

async function call(method, path, body) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(url + path, {
    method,
    headers,
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response.json();
}

const WAITING = {
  addresses: "",
  index: "jobs",
  query: '{"size":0,"query":{"term":{"state":"waiting"}}}',
  valueLocation: "hits.total.value",
};
const open = (metadata, scaler = opensearch) =>
  opened(scaler, {
    metadata: { ...WAITING, addresses: url, ...metadata },
    auth: { username: "any", password: "any" },
  });

beforeAll(async () => {
  const program = programFrom("opensearch=3", "opensearch");
  // The package leaves this empty folder out, and the server's user may not make it.
  mkdirSync(join(program, "../../libexec/opensearch/plugins"), { recursive: true });
  const home = scratchFolder("opensearch");
  cpSync(join(program, "../../libexec/opensearch/config"), join(home, "config"), { recursive: true });
  // The shipped options write logs beside the program.
  const options = [
    "-Xms384m",
    "-Xmx384m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    `-Djava.io.tmpdir=${home}`,
  ];
  const agent = `-javaagent:${join(program, "../../libexec/opensearch/agent/opensearch-agent.jar")}`;
  writeFileSync(
    join(home, "config/jvm.options"),
    [...options, agent, "--add-modules=jdk.incubator.vector", ""].join("\n"),
  );
  // It refuses to run as root.
  if (runsAsRoot) execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, home]);
  url = `http://127.0.0.1:${await freePort()}`;
  const settings = {
    ...{ "path.data": join(home, "data"), "path.logs": join(home, "logs"), "discovery.type": "single-node" },
    ...{ "network.host": "127.0.0.1", "http.port": new URL(url).port, "transport.port": await freePort() },
    "cluster.routing.allocation.disk.threshold_enabled": false,
  };
  const server = startProcess(
    program,
    Object.entries(settings).map(([name, value]) => `-E${name}=${value}`),
    {
      ...(runsAsRoot && { uid: NOBODY, gid: NOBODY }),
      cwd: home,
      env: {
        OPENSEARCH_JAVA_HOME: join(program, "../../lib/jvm"),
        OPENSEARCH_PATH_CONF: join(home, "config"),
        OPENSEARCH_TMPDIR: home,
      },
    },
  );
  await server.ready(() => call("GET", "/_cluster/health?wait_for_status=green"), { timeout: 180_000 });

  const line = (index, state, size) =>
    `{"index":{"_index":"${index}"}}\n${JSON.stringify({ state, size })}\n`;
  const jobs = line("jobs", "waiting", 1) + line("jobs", "waiting", 4) + line("jobs", "done", 9);
  await call("POST", "/_bulk?refresh=true", jobs + line("many", "waiting", 1).repeat(10_050));
  const source = '{"size":0,"query":{"term":{"state":"{{state}}"}}}';
  await call("PUT", "/_scripts/in-state", { script: { lang: "mustache", source } });
  // No node has this attribute, so the index's shard is never assigned.
  await call("PUT", "/lost?wait_for_active_shards=0", {
    settings: { "index.routing.allocation.require.rack": "none" },
  });
}, 900_000);

const largest = (state) => ({
  query: JSON.stringify({
    size: 0,
    query: { term: { state } },
    aggs: { largest: { max: { field: "size" } } },
  }),
  valueLocation: "aggregations.largest.value",
});

test.each([
  ["a count", {}, 2],
  ["an aggregation", largest("waiting"), 4],
  ["a template", { query: "", searchTemplateName: "in-state", parameters: "state:done" }, 1],
  ["several indices in full", { index: "jobs;ma*", query: '{"size":0,"track_total_hits":true}' }, 10_053],
  ["a null, where that is 0", { ...largest("none"), ignoreNullValues: "true" }, 0],
])("reads %s", async (_name, metadata, value) => {
  for (const scaler of [opensearch, elasticsearch])
    expect(await (await open(metadata, scaler)).value()).toBe(value);
});

test("a whole aggregation is no lower bound, though the server says that it terminated early", async () => {
  const metadata = { ...largest("waiting"), index: "many" };
  expect(await call("POST", "/many/_search", metadata.query)).toMatchObject({ terminated_early: true });
  expect(await (await open(metadata)).read()).toEqual({ samples: [{ value: 1 }] });
});

test("a count that stops at 10,000 is a lower bound", async () =>
  expect(await (await open({ index: "many" })).read()).toEqual({
    samples: [{ value: 10_000 }],
    lowerBound: true,
  }));

test.each([
  [{ index: "jobs;lost" }, /result is partial/],
  [{ index: "absent" }, /404.*check index/],
  [{ index: "absent-*" }, /matches no index/],
  [{ query: '{"nonsense":1}' }, /400.*check query/],
  [{ query: "", searchTemplateName: "absent" }, /404.*searchTemplateName/],
  [largest("none"), /no value at/],
])("%j is an error", async (metadata, message) =>
  expect(await failureOf((await open(metadata)).read())).toMatch(message),
);

test("https:// to this server says that it has no TLS", async () =>
  expect(await failureOf((await open({ addresses: url.replace("http", "https") })).read())).toMatch(
    /does not speak TLS/,
  ));
