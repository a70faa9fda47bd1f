import request from "supertest";
import { describe, expect, test } from "vitest";
import { MetricError } from "../../../scalers/contract/index.js";
import { toValueList } from "../../../src/api/value-list.js";
import { GV, ORDERS, ordersService, startApi } from "./fixtures.js";

const aggregated = (version) =>
  `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`;
const TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io";

const client = async (options) => request((await startApi(options)).url);
const failingWith = (error) => ({ ...ordersService, getMetric: () => Promise.reject(error) });

function expectStatus(response, code, reason, message) {
  expect(response.status).toBe(code);
  expect(response.headers["content-type"]).toBe("application/json");
  expect(response.headers["retry-after"]).toBeUndefined();
  expect(response.body).toEqual({
    kind: "Status",
    apiVersion: "v1",
    metadata: {},
    status: "Failure",
    code,
    reason,
    message: expect.stringMatching(message),
  });
}

describe("a metric", () => {
  test("is a value list with Quantities and the reading's time", async () => {
    const { body } = await (await client()).get(ORDERS).expect(200);
    const item = { metricName: "orders", timestamp: "2026-01-02T03:04:05Z" };
    expect(body).toEqual({
      kind: "ExternalMetricValueList",
      apiVersion: "external.metrics.k8s.io/v1beta1",
      metadata: {},
      items: [
        { ...item, metricLabels: { queue: "mail" }, value: "4" },
        { ...item, metricLabels: { queue: "video" }, value: "900750m" },
      ],
    });
  });

  test.for(["", "x"])("that is sent in pieces arrives whole, with %j before its emoji", async (shift) => {
    const labels = { queue: shift + "😀".repeat(100_000) };
    const getMetric = async () => ({ name: "orders", timestamp: 0, values: [{ labels, value: 1 }] });
    const { body } = await (
      await client({ service: { ...ordersService, getMetric } })
    )
      .get(ORDERS)
      .expect(200);
    expect(body.items[0].metricLabels).toEqual(labels);
  });

  test.each([
    ["labelSelector=queue%3Dmail", ["4"]],
    ["labelSelector=queue+notin+%28video%29", ["4"]],
    ["labelSelector=queue=mail&labelSelector=queue=video", ["4"]],
    ["labelSelector=queue=fax", []],
    ["labelSelector=&limit=500&watch=false", ["4", "900750m"]],
  ])("with ?%s gives %j", async (query, values) => {
    const { body } = await (await client()).get(`${ORDERS}?${query}`).expect(200);
    expect(body.items.map(({ value }) => value)).toEqual(values);
  });

  test.each([
    ["application/vnd.kubernetes.protobuf, */*", 200],
    [`${TABLE},application/json`, 200],
    ["Application/JSON; charset=utf-8", 200],
    ["application/vnd.kubernetes.protobuf", 406],
    [TABLE, 406],
    ["application/json;q=0", 406],
  ])("for Accept %s is %i", async (accept, code) => {
    await (await client()).get(ORDERS).accept(accept).expect(code).expect("content-type", "application/json");
  });

  test("shows each change of a reading, however small", async () => {
    const series = { labels: {}, value: 1 };
    const first = { name: "orders", timestamp: 0, values: [series] };
    const changes = [
      { name: "Orders" },
      { timestamp: 1_000 },
      { values: [] },
      { values: [{ ...series, value: 2 }] },
      { values: [{ ...series, labels: { a: "b" } }] },
    ];
    let reading;
    const api = await client({ service: { getMetric: async () => reading } });
    for (reading of changes.flatMap((change) => [first, first, { ...first, ...change }])) {
      await api.get(ORDERS).expect(200, toValueList(reading));
    }
  });

  test("is counted by code alone", async () => {
    const { url, telemetry } = await startApi();
    for (const path of [ORDERS, `${GV}/namespaces/a/b`, `${GV}/namespaces/c/d`]) await request(url).get(path);
    const text = await telemetry.registry.metrics();
    expect(text.match(/^plimsoll_queries_total.*/gm)).toEqual([
      'plimsoll_queries_total{code="200"} 1',
      'plimsoll_queries_total{code="404"} 2',
    ]);
    expect(text).toContain("plimsoll_query_duration_seconds_count 3");
  });
});

describe("a failure is a Status", () => {
  test.each([
    ["NOT_FOUND", 404, "NotFound"],
    ["INVALID_ARGUMENT", 400, "BadRequest"],
    ["FAILED_PRECONDITION", 500, "InternalError"],
    ["UNAVAILABLE", 503, "ServiceUnavailable"],
    ["RESOURCE_EXHAUSTED", 503, "ServiceUnavailable"],
    ["DEADLINE_EXCEEDED", 504, "Timeout"],
  ])("for %s", async (code, status, reason) => {
    const api = await client({ service: failingWith(new MetricError(code, "the cause: é")) });
    expectStatus(await api.get(ORDERS), status, reason, /^the cause: é$/);
  });

  test.each([
    ["a malformed selector", `${ORDERS}?labelSelector=a,`, 400, "BadRequest", /label selector/],
    ["a long selector", `${ORDERS}?labelSelector=${"a%2C".repeat(4097)}`, 400, "BadRequest", /limit of 8192/],
    ["a bad escape", `${GV}/namespaces/shop/%zz`, 400, "BadRequest", /percent-escape/],
    ["a slash in the name", `${ORDERS}%2Fx`, 400, "BadRequest", /metric name/],
    ["a line break in the name", `${ORDERS}%0A`, 400, "BadRequest", /metric name/],
    ["a long name", ORDERS + "s".repeat(1024), 400, "BadRequest", /limit of 1024/],
    ["a slash in the namespace", `${GV}/namespaces/a%2Fb/orders`, 400, "BadRequest", /namespace/],
    ["a watch", `${ORDERS}?watch=true`, 405, "MethodNotAllowed", /watched/],
    ["a further segment", `${ORDERS}/one`, 404, "NotFound", /NAMESPACE\/NAME/],
    ["no namespace", `${GV}/orders`, 404, "NotFound", /NAMESPACE\/NAME/],
    ["a path in another case", ORDERS.replace("apis", "APIS"), 404, "NotFound", /no such path/],
    ["huge headers", `${ORDERS}?${"x".repeat(66_000)}`, 431, "RequestEntityTooLarge", /64 KiB/],
  ])("for %s", async (_, path, code, reason, message) => {
    expectStatus(await (await client()).get(path), code, reason, message);
  });

  test.each(["post", "delete", "options"])("for the method %s", async (method) => {
    const response = await (await client())[method](ORDERS).expect("allow", "GET, HEAD");
    expectStatus(response, 405, "MethodNotAllowed", /read-only/);
  });

  test("for a bug, whose text goes only to the log", async () => {
    const { url, telemetry } = await startApi({ service: failingWith(new TypeError("oops")) });
    expectStatus(
      await request(url).get(ORDERS),
      500,
      "InternalError",
      /^internal error; see Plimsoll's log$/,
    );
    expect(telemetry.lines.join()).toContain("oops");
  });
});

describe("discovery", () => {
  test("lists the placeholder and no metric, with get alone", async () => {
    const api = await client();
    const { body } = await api.get(GV).expect(200);
    expect(body).toMatchObject({ kind: "APIResourceList", groupVersion: "external.metrics.k8s.io/v1beta1" });
    const resource = { singularName: "", namespaced: true, kind: "ExternalMetricValueList", verbs: ["get"] };
    expect(body.resources).toEqual([{ name: "plimsoll-placeholder", ...resource }]);
  });

  test.each([
    [`${aggregated("v2")},${aggregated("v2beta1")},application/json`, "v2"],
    [`${aggregated("v3")}, ${aggregated("v2beta1")}`, "v2beta1"],
    ["application/json;as=APIGroupDiscoveryList;v=v2;g=apidiscovery.k8s.io;profile=nopeer", "v2"],
  ])("is aggregated for Accept %s", async (accept, version) => {
    const { body } = await (
      await client()
    )
      .get("/apis")
      .accept(accept)
      .expect("content-type", aggregated(version));
    expect(body.apiVersion).toBe(`apidiscovery.k8s.io/${version}`);
    expect(body.items[0].versions[0].resources).toMatchObject([
      { resource: "plimsoll-placeholder", verbs: ["get"] },
    ]);
  });

  test("is otherwise in the legacy form", async () => {
    const api = await client();
    const { body: list } = await api.get("/apis").expect(200);
    const { body: group } = await api.get("/apis/external.metrics.k8s.io/").expect(200);
    expect(list.kind).toBe("APIGroupList");
    expect(group).toEqual({ kind: "APIGroup", apiVersion: "v1", ...list.groups[0] });
    expect(group.preferredVersion.version).toBe("v1beta1");
  });
});

test("both OpenAPI documents describe the fields that are served", async () => {
  const api = await client();
  const { body: index } = await api.get("/openapi/v3").expect(200);
  const { body: list } = await api.get(ORDERS);
  const { body: status } = await api.get("/absent");
  for (const path of ["/openapi/v2", index.paths[GV.slice(1)].serverRelativeURL]) {
    const { body: document } = await api.get(path).expect(200);
    const { responses } = document.paths[`${GV}/namespaces/{namespace}/{metric}`].get;
    const schemaOf = (response) =>
      (response.content?.["application/json"] ?? response).schema.$ref
        .split("/")
        .slice(1)
        .reduce((node, key) => node[key], document);
    expect(Object.keys(schemaOf(responses[200]).properties)).toEqual(Object.keys(list));
    expect(schemaOf(responses[200]).properties.items.items.required).toEqual(Object.keys(list.items[0]));
    expect(Object.keys(schemaOf(responses.default).properties)).toEqual(Object.keys(status));
  }
});

test.each([
  ["localhost:8080", 200],
  ["[::1]:8080", 200],
  ["rebound.example", 403],
  ["localhost.example", 403],
])("without credentials on loopback, Host %s gets %i", async (host, code) => {
  await (await client()).get(ORDERS).set("host", host).expect(code);
});
