// The adapter's rules against a real Prometheus, served from files.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import supertest from "supertest";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { openAdapter } from "../../src/adapter/index.js";
import { policyFrom } from "../../src/catalog/policy.js";
import { queryFiles } from "../../src/diagnosis/query.js";
import { startFileApp } from "../../src/file-app.js";
import { createTelemetry } from "../../src/telemetry/telemetry.js";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { folderWith } from "../lab/command.js";
import { externalMetric, prometheusTrigger } from "../lab/objects.js";
import { freePort } from "../lab/ports.js";
import { startPrometheus } from "../lab/prometheus.js";
import { until } from "../lab/wait.js";

const CUSTOM = "/apis/custom.metrics.k8s.io/v1beta2";
const SHOP = `${CUSTOM}/namespaces/shop`;
const EXTERNAL = "/apis/external.metrics.k8s.io/v1beta1/namespaces";
const resources = { template: "<<.Resource>>" };
const BY_OBJECT = "sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)";
const custom = (seriesQuery, more) => ({ seriesQuery, resources, metricsQuery: BY_OBJECT, ...more });
const external = (seriesQuery, more) =>
  custom(seriesQuery, { metricsQuery: "<<.Series>>{<<.LabelMatchers>>}", ...more });
const pod = (name, app = "web") => ({ apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app } } });
const PODS = [pod("web-1"), pod("web.2"), pod("other", "other")];

let prometheus;

beforeAll(async () => {
  prometheus = await startPrometheus();
  const shop = (labels) => ({ namespace: "shop", ...labels });
  await Promise.all(
    [
      ["sessions", 1, shop({ pod: "web-1", service: "web", node: "n1", tier: "free" })],
      ["sessions", 2, shop({ pod: "web-1", service: "web", node: "n1", tier: "paid" })],
      ["sessions", 4.5, shop({ pod: "web.2", service: "web", node: "n2", tier: "paid" })],
      ["sessions", 8, shop({ pod: "webx2" })],
      ["sessions", 16, shop({ pod: "other" })],
      ["sessions", 32, { namespace: "bank", pod: "web-1", service: "web" }],
      ["latency", "NaN", shop({ pod: "web-1" })],
      ["latency", 3, shop({ pod: "web.2" })],
      ["latency", "+Inf", shop({ pod: "other" })],
      ["Queue_depth", 5, shop({ queue: "mail" })],
      ["Queue_depth", 7, shop({ queue: "video" })],
      ["Queue_depth", 100, { namespace: "bank", queue: "mail" }],
    ].map((series) => prometheus.set(...series)),
  );
});

async function serve(config, { objects = PODS, ...flags } = {}) {
  const folder = folderWith({ "config.yaml": stringify(config), "objects.yaml": objects });
  const file = join(folder, "config.yaml");
  const settings = { prometheusUrl: prometheus.url, backendTimeout: 20_000, ...flags };
  const adapter = await openAdapter(file, settings, () => {});
  const port = await freePort();
  const app = await startFileApp(
    {
      paths: [join(folder, "objects.yaml")],
      namespace: "shop",
      host: "127.0.0.1",
      port,
      policy: await policyFrom(settings),
      adapter,
    },
    createTelemetry("silent"),
  );
  onTestFinished(() => app.stop());
  const get = (path) => supertest(`http://127.0.0.1:${port}`).get(path);
  /** The values by object or queue, or else the status and its message. */
  async function values(path) {
    const { status, body } = await get(path);
    if (status !== 200) return `${status} ${body.message}`;
    return Object.fromEntries(
      body.items.map((item) => [item.describedObject?.name ?? item.metricLabels.queue, item.value]),
    );
  }
  return { get, values, adapter, edit: (changed) => writeFileSync(file, changed) };
}

describe("custom metrics", () => {
  test("describe pods, objects and namespaces", async () => {
    const { values } = await serve({ rules: [custom("sessions")] });
    const web = `${SHOP}/pods/%2A/sessions?labelSelector=app%3Dweb`;
    expect(await values(web)).toEqual({ "web-1": "3", "web.2": "4500m" });
    expect(await values(`${web}&metricLabelSelector=tier%3Dfree`)).toEqual({ "web-1": "1" });
    expect(await values(`${SHOP}/pods/other/sessions`)).toEqual({ other: "16" });
    expect(await values(`${SHOP}/services/web/sessions`)).toEqual({ web: "7500m" });
    expect(await values(`${SHOP}/services/*/sessions`)).toEqual({ web: "7500m" });
    expect(await values(`${SHOP}/metrics/sessions`)).toEqual({ shop: "31500m" });
    expect(await values(`${CUSTOM}/nodes/n1/sessions`)).toEqual({ n1: "3" });
  });

  test("have the shape of each version", async () => {
    const { get } = await serve({ rules: [custom("sessions")] });
    const path = "namespaces/shop/services/web/sessions?metricLabelSelector=tier%3Dfree";
    const selector = { matchLabels: { tier: "free" } };
    const describedObject = { apiVersion: "v1", kind: "Service", namespace: "shop", name: "web" };
    for (const [version, naming] of [
      ["v1beta1", { metricName: "sessions", selector }],
      ["v1beta2", { metric: { name: "sessions", selector } }],
    ]) {
      expect((await get(`/apis/custom.metrics.k8s.io/${version}/${path}`)).body).toEqual({
        kind: "MetricValueList",
        apiVersion: `custom.metrics.k8s.io/${version}`,
        metadata: {},
        items: [{ describedObject, ...naming, timestamp: expect.stringMatching(/Z$/), value: "1" }],
      });
    }
  });

  test("say why there is no value", async () => {
    const broken = custom("latency", { metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>}" });
    const flat = custom("sessions", { name: { as: "flat" }, metricsQuery: "sum(<<.Series>>)" });
    const filled = custom("sessions", { name: { as: "filled" }, metricsQuery: `${BY_OBJECT} or vector(0)` });
    const { values } = await serve({ rules: [custom("sessions"), broken, flat, filled] });
    for (const [path, cause] of [
      [`${SHOP}/pods/*/nothing`, /^404 there is no metric nothing for pods/],
      [`${SHOP}/ingresses.networking.k8s.io/web/sessions`, /^404 there is no metric sessions for ingresses/],
      [`${SHOP}/services/gone/sessions`, /^404 .* no series for services gone/],
      [`${SHOP}/pods/*/sessions?labelSelector=app%3Dnone`, /^404 no pod .* "app=none"/],
      [`${CUSTOM}/pods/web-1/sessions`, /^404 pods are in a namespace/],
      [`${SHOP}/pods/*/latency`, /^500 latency, by the adapter's rules\[1\]: .*bad_data/],
      [`${SHOP}/services/gone/filled`, /^404 .* no series for services gone/],
      [`${SHOP}/pods/*/flat`, /^500 .* has the label pod/],
      [`${SHOP}/pods/${encodeURIComponent('a",namespace="bank')}/sessions`, /^400 .* may hold only/],
      [`${SHOP}/pods/sessions`, /^404 no such path/],
    ])
      expect(await values(path)).toMatch(cause);
  });

  test("of 2,000 pods make no long URL", async () => {
    const many = Array.from({ length: 2_000 }, (_, index) => pod(`web-5d8f7c9b64-${index}`));
    const front = await startFront();
    const { values } = await serve(
      { rules: [custom("sessions")] },
      { ...front.flags, objects: [...PODS, ...many] },
    );
    expect(await values(`${SHOP}/pods/*/sessions?labelSelector=app%3Dweb`)).toEqual({
      "web-1": "3",
      "web.2": "4500m",
    });
    expect(Math.max(...front.requests.map(({ url }) => url.length))).toBeLessThan(200);
  });

  test("come from the chart's default rules", async () => {
    const { hostname, port } = new URL(prometheus.url);
    const { values } = await serve(
      { prometheus: { url: `http://${hostname}`, port } },
      { prometheusUrl: undefined },
    );
    expect(await values(`${SHOP}/pods/web-1/sessions`)).toEqual({ "web-1": "3" });
  });

  test("come from the later of two rules", async () => {
    const doubled = custom("sessions", { metricsQuery: `2 * ${BY_OBJECT}` });
    const { values } = await serve({ rules: [custom('{namespace!=""}'), doubled] });
    expect(await values(`${SHOP}/pods/web-1/sessions`)).toEqual({ "web-1": "6" });
  });
});

test("NaN and infinity are unknown", async () => {
  const { values } = await serve({ rules: [custom("latency")], externalRules: [external("latency")] });
  expect(await values(`${SHOP}/pods/*/latency`)).toEqual({ "web.2": "3" });
  for (const path of [`${SHOP}/pods/web-1/latency`, `${SHOP}/pods/other/latency`, `${EXTERNAL}/shop/latency`])
    expect(await values(path)).toMatch(/^503 .*NaN or an infinity/);
});

test("an external rule serves only its caller's namespace, unless it is not namespaced", async () => {
  const { values } = await serve({
    externalRules: [
      external("Queue_depth"),
      external("Queue_depth", { name: { as: "unmatched" }, metricsQuery: "<<.Series>>" }),
      external("Queue_depth", {
        name: { as: "twice" },
        resources: { overrides: { tenant: { resource: "namespace" }, namespace: { resource: "namespace" } } },
        metricsQuery: "<<.Series>>",
      }),
      external("Queue_depth", {
        name: { as: "shared" },
        resources: { namespaced: false },
        metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)",
      }),
    ],
  });
  expect(await values(`${EXTERNAL}/shop/queue_depth`)).toEqual({ mail: "5", video: "7" });
  expect(await values(`${EXTERNAL}/shop/queue_depth?labelSelector=queue%3Dmail`)).toEqual({ mail: "5" });
  expect(await values(`${EXTERNAL}/shop/queue_depth?labelSelector=namespace%3Dbank`)).toEqual({});
  expect(await values(`${EXTERNAL}/shop/unmatched`)).toEqual({ mail: "5", video: "7" });
  expect(await values(`${EXTERNAL}/bank/twice`)).toEqual({ mail: "100" });
  expect(await values(`${EXTERNAL}/cafe/unmatched`)).toMatch(/^500 .*another namespace label/);
  expect(await values(`${EXTERNAL}/cafe/shared`)).toEqual({ mail: "105", video: "7" });
  expect(await values(`${EXTERNAL}/shop/nothing`)).toMatch(/^404 .*externalRules/);
});

test("an ExternalMetric has any name, serves as a Pods metric, and wins over a rule in its namespace", async () => {
  const defined = (name, metricName, query) =>
    externalMetric(name, { ...prometheusTrigger(prometheus, query), metricName });
  const { values } = await serve(
    { rules: [custom("sessions")], externalRules: [external("Queue_depth")] },
    {
      objects: [
        ...PODS,
        defined("depth", "Queue_Depth", '10 * Queue_depth{namespace="shop"}'),
        defined("per-pod", "sessions", '10 * sessions{namespace="shop"}'),
        defined("one", "twice", "vector(1)"),
        defined("twice", undefined, "vector(2)"),
      ],
    },
  );
  expect(await values(`${EXTERNAL}/shop/queue_depth`)).toEqual({ mail: "50", video: "70" });
  expect(await values(`${EXTERNAL}/bank/queue_depth`)).toEqual({ mail: "100" });
  expect(await values(`${EXTERNAL}/shop/depth`)).toMatch(/^404 .*served as queue_depth/);
  expect(await values(`${EXTERNAL}/shop/twice`)).toMatch(/^500 .*is served as twice too/);
  expect(await values(`${SHOP}/pods/*/sessions?labelSelector=app%3Dweb`)).toEqual({
    "web-1": "30",
    "web.2": "45",
  });
  expect(await values(`${CUSTOM}/namespaces/bank/pods/*/sessions`)).toEqual({ "web-1": "32" });
  expect(await values(`${SHOP}/pods/*/queue_depth`)).toMatch(/^500 .*no pod label/);
});

test("an edit takes effect, and a bad one keeps the last good rules", async () => {
  const { values, edit, adapter } = await serve({ rules: [custom("sessions")] });
  edit(stringify({ rules: [custom("sessions", { name: { as: "renamed" } })] }));
  await until(
    "the new name is served",
    async () => (await values(`${SHOP}/pods/web-1/renamed`))["web-1"] === "3",
  );
  expect(await values(`${SHOP}/pods/web-1/sessions`)).toMatch(/^404/);
  edit(stringify({ rules: [custom("sessions", { metricsQuery: "<<if .Series>>" })] }));
  await until("the edit is refused", () => adapter.file.error?.includes('"if"'));
  expect(await values(`${SHOP}/pods/web-1/renamed`)).toEqual({ "web-1": "3" });
});

test("a rule whose list fails does not keep the others from finding new series", async () => {
  const { values } = await serve(
    { rules: [custom('{namespace!=""}'), custom('{job=~"("}')] },
    { metricsRelistInterval: 100, metricsMaxAge: 60_000 },
  );
  expect(await values(`${SHOP}/pods/web-1/sessions`)).toEqual({ "web-1": "3" });
  expect(await values(`${SHOP}/pods/web-1/newcomer`)).toMatch(
    /^500 cannot list the series of the adapter's rules\[1\]/,
  );
  await prometheus.set("newcomer", 9, { namespace: "shop", pod: "web-1" });
  await until("it is served", async () => (await values(`${SHOP}/pods/web-1/newcomer`))["web-1"] === "9");
});

/** A TLS proxy before the real Prometheus, which notes each request. */
async function startFront() {
  const ca = await createAuthority("front");
  const requests = [];
  const server = createServer(
    { ...(await serverCertificate(ca)), ca: ca.cert, requestCert: true, rejectUnauthorized: false },
    async (request, response) => {
      const { method, url, headers, socket } = request;
      requests.push({ method, url, headers, client: socket.getPeerCertificate().subject?.CN });
      const body = method === "POST" ? await text(request) : undefined;
      const answer = await fetch(prometheus.url + url, {
        method,
        body,
        headers: { "content-type": headers["content-type"] ?? "" },
      });
      response.writeHead(answer.status).end(await answer.text());
    },
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const prometheusCaFile = join(folderWith({ "ca.pem": ca.cert }), "ca.pem");
  return {
    ca,
    requests,
    flags: { prometheusUrl: `https://localhost:${server.address().port}`, prometheusCaFile },
  };
}

test("the adapter's flags reach Prometheus, and a list is read once in its interval", async () => {
  const { ca, requests, flags } = await startFront();
  const folder = folderWith({ ...(await clientCertificate(ca, "adapter")), token: "first\n" });
  const { values } = await serve(
    { rules: [custom("sessions")] },
    {
      ...flags,
      prometheusVerb: "POST",
      prometheusHeader: ["X-Scope-OrgID=a=b"],
      prometheusTokenFile: join(folder, "token"),
      prometheusClientTlsCertFile: join(folder, "cert"),
      prometheusClientTlsKeyFile: join(folder, "key"),
    },
  );
  expect(await values(`${SHOP}/pods/web-1/sessions`)).toEqual({ "web-1": "3" });
  writeFileSync(join(folder, "token"), "second");
  for (let round = 0; round < 3; round++)
    expect(await values(`${SHOP}/pods/other/sessions`)).toEqual({ other: "16" });
  const sent = (method, token) => ({
    method,
    client: "adapter",
    headers: { "x-scope-orgid": "a=b", authorization: `Bearer ${token}` },
  });
  expect(requests.slice(0, 3)).toMatchObject([
    sent("GET", "first"),
    sent("POST", "first"),
    sent("POST", "second"),
  ]);
  expect(requests.filter(({ method }) => method === "GET")).toHaveLength(1);
});

test("--prometheus-auth-config logs in as a kubeconfig's user, and trusts its CA", async () => {
  const { requests, flags } = await startFront();
  const kubeconfig = {
    clusters: [
      {
        name: "c",
        cluster: { server: flags.prometheusUrl, "certificate-authority": flags.prometheusCaFile },
      },
    ],
    users: [{ name: "u", user: { token: "kube" } }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
    "current-context": "x",
  };
  const prometheusAuthConfig = join(folderWith({ config: stringify(kubeconfig) }), "config");
  const { values } = await serve(
    { rules: [custom("sessions")] },
    { prometheusUrl: flags.prometheusUrl, prometheusAuthConfig },
  );
  expect(await values(`${SHOP}/pods/web-1/sessions`)).toEqual({ "web-1": "3" });
  expect(requests[0].headers.authorization).toBe("Bearer kube");
});

test.each([
  [
    "services/web/sessions",
    'rules[0]: sum(sessions{namespace="shop",service="web"}) by (service)',
    'sessions{service="web"} 7.5',
  ],
  ["sessions", 'rules[0]: sum(sessions{namespace="shop",pod!=""}) by (pod)', 'sessions{pod="web-1"} 3'],
  [
    "namespaces/sessions",
    'rules[0]: sum(sessions{namespace="shop"}) by (namespace)',
    'sessions{namespace="shop"} 31.5',
  ],
  ["Queue_depth", 'externalRules[0]: sum(Queue_depth{namespace="shop"})', "Queue_depth 12"],
])("query %s prints the PromQL and the values", async (name, promql, line) => {
  const config = {
    rules: [custom("sessions")],
    externalRules: [external("Queue_depth", { metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>})" })],
  };
  const adapterConfig = join(folderWith({ config: stringify(config) }), "config");
  const options = {
    filename: [],
    namespace: "shop",
    adapterConfig,
    prometheusUrl: prometheus.url,
    backendTimeout: 20_000,
  };
  const printed = [];
  const { lines } = await queryFiles(name, options, expect.unreachable, (each) => printed.push(each));
  expect(printed).toEqual([`PromQL of ${promql}`]);
  expect(lines).toContain(line);
});
