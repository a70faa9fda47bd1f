import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { parseAdapterConfig, readAdapterConfig } from "../../../src/adapter/config.js";
import { openAdapter } from "../../../src/adapter/index.js";
import { builtInKind } from "../../../src/adapter/resource-names.js";
import { folderWith } from "../../lab/command.js";

const RULE = {
  seriesQuery: '{namespace!=""}',
  resources: { template: "<<.Resource>>" },
  metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)",
};
const parse = (value) => parseAdapterConfig(stringify(value, { aliasDuplicateObjects: false }));
const ruleWith = (change) => parse({ rules: [{ ...RULE, ...change }] });
const messagesOf = ({ problems }) =>
  problems.map(({ message, remedy }) => `${message}; ${remedy}`).join("\n");
const configMap = (text) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "a" },
  data: { "config.yaml": text },
});

describe("the file", () => {
  const text = stringify({ rules: [RULE], externalRules: [{ ...RULE }] }, { aliasDuplicateObjects: false });

  test.each([
    ["the configuration", text],
    ["a ConfigMap", stringify(configMap(text))],
    ["a ConfigMap as JSON", JSON.stringify(configMap(text))],
    ["a List", stringify({ kind: "List", items: [configMap(text)] })],
    ["a rendered chart", `kind: Service\n---\n${stringify(configMap(text))}---\n`],
    [
      "the chart's values",
      stringify({ rules: { default: false, custom: [RULE], external: [{ ...RULE }], resource: {} } }),
    ],
    [
      "a parent chart's values",
      stringify({
        "prometheus-adapter": { rules: { default: false, custom: [RULE], external: [{ ...RULE }] } },
      }),
    ],
    ["saved on Windows", `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    ["saved with a lone CR between lines", text.replaceAll("\n", "\r")],
    ["saved by PowerShell", Buffer.from(`\uFEFF${text}`, "utf16le")],
  ])("may be %s", async (_, content) => {
    const { config, problems } = await readAdapterConfig(join(folderWith({ file: content }), "file"));
    expect(problems).toEqual([]);
    expect([config.rules.length, config.externalRules.length]).toEqual([1, 1]);
  });

  test.each([
    [{ prometheus: { url: "http://p" } }, 6],
    [{ rules: { custom: [RULE] } }, 7],
    [{ rules: { default: false, custom: [RULE] } }, 1],
    [{ rules: { default: null, custom: [RULE] } }, 1],
    [{ rules: { custom: {}, external: "", existing: false, resource: [] }, extraArguments: {} }, 6],
  ])("the values %j have %i rules", (values, count) => {
    expect(parse(values).config.rules).toHaveLength(count);
  });

  test.each([
    [{}, "http://prometheus.default.svc:9090"],
    [{ url: "https://p", port: 443, path: "/prom" }, "https://p:443/prom"],
    [{ url: "https://p", port: 0 }, "https://p"],
    [{ url: "https://p", port: null }, "https://p"],
  ])("the values' server %j is %s", (prometheus, url) => {
    expect(parse({ prometheus }).config).toMatchObject({ prometheusUrl: url, relistMs: 60_000 });
  });

  test.each([[{ rules: [RULE], resourceRules: { cpu: {} } }], [{ rules: { resource: { cpu: {} } } }]])(
    "resource rules get a warning that points to metrics-server",
    (value) => {
      const parsed = parse(value);
      expect(parsed.config).toBeDefined();
      expect(parsed.problems).toMatchObject([{ severity: "warning", remedy: /metrics-server/ }]);
    },
  );

  test.each([
    ["", /no rules/],
    ["rules: [", /not valid YAML/],
    ["rules:\u00A0[]", /no-break space/],
    ["rules:\n  default:\u00A0false", /no-break space/],
    ["rules: []\nrules: []", /keys must be unique/],
    ["rule: []", /rule is not a known field/],
    ["rules: [{seriesQuery: up}]", /rules\[0\].metricsQuery is required/],
    ["rules: {existing: shared}", /kubectl get configmap shared/],
    ["kind: Deployment", /one ConfigMap/],
  ])("%j is refused", (content, message) => {
    const parsed = parseAdapterConfig(content);
    expect(parsed.config).toBeUndefined();
    expect(messagesOf(parsed)).toMatch(message);
  });

  test.each([
    ["no", 0],
    ["Off", 0],
    ["yes", 6],
  ])("`default: %s` means what it does to Helm", (word, count) => {
    expect(parseAdapterConfig(`rules: {default: ${word}}`).config.rules).toHaveLength(count);
  });

  test("`namespaced: no` means what it does to the adapter", () => {
    const ruleOf = (namespaced) => parse({ externalRules: [{ ...RULE, resources: { namespaced } }] });
    expect(JSON.stringify(ruleOf("no"))).toBe(JSON.stringify(ruleOf(false)));
    expect(JSON.stringify(ruleOf("no"))).not.toBe(JSON.stringify(ruleOf(true)));
  });

  test("hundreds of rules may share an anchor", () => {
    const shared = stringify({ rules: Array.from({ length: 300 }, () => ({ ...RULE })) });
    expect(shared).toContain("*a1");
    expect(parseAdapterConfig(shared).config.rules).toHaveLength(300);
  });

  test.each([
    [{ rules: [RULE] }, undefined, /needs --prometheus-url/],
    [{ rules: [RULE] }, "localhost:9090", /--prometheus-url must be an http/],
    [{ prometheus: { url: "http://p:9090" } }, undefined, /prometheus.url, .port and .path/],
  ])("%j with the server %s is refused for that", async (content, prometheusUrl, message) => {
    const file = join(folderWith({ file: stringify(content) }), "file");
    await expect(openAdapter(file, { prometheusUrl }, () => {})).rejects.toThrow(message);
  });

  test("a problem has its line, also inside a ConfigMap", () => {
    const inner = "rules:\n- seriesQuery: up\n  metricsQuery: <<.Serie>>\n";
    expect(parseAdapterConfig(inner).problems).toMatchObject([{ line: 3 }]);
    const outer = stringify(configMap(inner));
    const [{ line }] = parseAdapterConfig(outer).problems;
    expect(outer.split("\n")[line - 1]).toContain(".Serie>>");
  });

  test("any rule gives a configuration or a problem, and never throws", () => {
    const piece = fc.constantFrom(
      ...'<< >> <<- ->> . .Series index " ` ( ) $1 ${ } | [ \\ a'.split(" "),
      " ",
    );
    const text = fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join(""));
    const rule = fc.record({
      seriesQuery: text,
      metricsQuery: text,
      name: fc.record({ matches: text, as: text }),
      resources: fc.record({ template: text }),
    });
    fc.assert(
      fc.property(fc.oneof(rule, fc.jsonValue()), (value) => {
        const { config, problems } = parse({ rules: [value] });
        expect(config === undefined).toBe(problems.some(({ severity }) => severity === "error"));
      }),
      { seed: 27, numRuns: 300 },
    );
  });
});

describe("a rule", () => {
  const TWO_SPELLINGS = {
    overrides: { namespace: { resource: "namespace" }, kubernetes_namespace: { resource: "namespace" } },
  };

  test("takes the namespace from the label that seriesQuery asks for", () => {
    const { config, problems } = ruleWith({
      seriesQuery: 'a{kubernetes_namespace!=""}',
      resources: TWO_SPELLINGS,
    });
    expect([config.rules[0].labelsOf(builtInKind("namespaces")), problems]).toEqual([
      ["kubernetes_namespace"],
      [],
    ]);
  });

  test("may be for a series with dots in its name", () => {
    expect(ruleWith({ seriesQuery: '{__name__="http.requests"}' }).config.rules[0].onlyName).toBe(
      "http.requests",
    );
  });

  test.each([
    [{}, "a_total", "a_total"],
    [{ matches: "^(.*)_total$" }, "a_total", "a"],
    [{ matches: "^(.*)_total$" }, "a", undefined],
    [{ matches: "_total" }, "a_total", "_total"],
    [{ matches: "^(.*)_total", as: "${1}_per_second" }, "a_total", "a_per_second"],
    [{ matches: "^(.*)_total", as: "x$1_y" }, "a_total", "x"],
    [{ matches: "^(?P<base>.*)_(total|sum)", as: "$2-${base}$$$3" }, "a_sum", "sum-a$"],
    [{ as: "fixed" }, "a", "fixed"],
  ])("with the name %j publishes %s as %s", (name, series, published) => {
    expect(ruleWith({ name }).config.rules[0].nameOf(series)).toBe(published);
  });

  test("publishes only what passes every filter", () => {
    const [rule] = ruleWith({ seriesFilters: [{ is: "http" }, { isNot: "_bucket$" }] }).config.rules;
    expect(["a_http_x", "http_bucket", "grpc"].map(rule.nameOf)).toEqual(["a_http_x", undefined, undefined]);
  });

  test.each([
    ["container_cpu_usage_seconds_total", "cpu_usage", true],
    ["container_network_receive_bytes_total", "network_receive_bytes", true],
    ["container_memory_usage_bytes", "memory_usage_bytes", false],
    ["queue_depth", "queue_depth", false],
    ["http_requests_total", "http_requests", true],
    ["process_cpu_seconds_total", "process_cpu", true],
  ])("among the chart's own, exactly one publishes %s, as %s", (series, name, isRate) => {
    const rules = parse({ rules: {} })
      .config.rules.filter(
        ({ seriesQuery }) => seriesQuery.includes("=~") === series.startsWith("container_"),
      )
      .filter((rule) => rule.nameOf(series));
    expect(rules.map((rule) => [rule.nameOf(series), rule.metricsQuery[0].includes("rate(")])).toEqual([
      [name, isRate],
    ]);
  });

  test.each([
    [{ template: "<<.Resource>>" }, "pods", ["pod"]],
    [{ template: "kube_<<.Group>>_<<.Resource>>" }, "ingresses", ["kube_networking_k8s_io_ingress"]],
    [{ template: "<<.Resource>>", overrides: { pod_name: { resource: "pods" } } }, "pods", ["pod_name"]],
    [{ template: "<<.Resource>>", overrides: { job: { resource: "service" } } }, "jobs", []],
    [{ overrides: { app: { group: "apps", resource: "deployment" } } }, "deployments.apps", ["app"]],
    [{ overrides: { app: { group: "example.org", resource: "deployment" } } }, "deployments.apps", []],
    [{ overrides: { host: { group: "networking", resource: "ingress" } } }, "ingresses", ["host"]],
  ])("with the resources %j names %s by %j", (resources, resource, labels) => {
    expect(ruleWith({ resources }).config.rules[0].labelsOf(builtInKind(resource))).toEqual(labels);
  });

  test.each([
    [{ metricsQuery: "<<range .GroupBySlice>>x<<end>>" }, /"range" in .* is not supported/],
    [{ metricsQuery: '<<printf "%s" .Series>>' }, /"printf"/],
    [{ metricsQuery: "<<.Series | html>>" }, /a pipeline/],
    [{ metricsQuery: "<<.Serie>>" }, /no field .Serie;/],
    [{ metricsQuery: "<<.Series" }, /has no >>/],
    [{ metricsQuery: "<<.LabelValuesByName>>" }, /needs a label/],
    [{ resources: { template: "<<.Group>>" } }, /must use <<.Resource>>/],
    [{ name: { matches: "(a)(b)" } }, /name.as: is required/],
    [{ name: { matches: "(?=a)" } }, /name.matches: /],
    [{ seriesFilters: [{ is: "a", isNot: "b" }] }, /exactly one/],
    [{ resources: { overrides: { "a-b": { resource: "pod" } } } }, /not the name of a Prometheus label/],
  ])("%j is refused", (change, message) => {
    const parsed = ruleWith(change);
    expect(parsed.config).toBeUndefined();
    expect(messagesOf(parsed)).toMatch(message);
  });

  test.each([
    [
      { rules: [{ ...RULE, seriesQuery: "a_total", name: { matches: "(.*)_total", as: "$1_rate" } }] },
      /publishes no name/,
    ],
    [{ rules: [{ ...RULE, resources: { overrides: { pod: { resource: "podz" } } } }] }, /podz/],
    [{ externalRules: [{ ...RULE, resources: {} }] }, /namespaced: false/],
    [{ rules: [{ ...RULE, seriesQuery: 'sum(rate(a{b="c"}[2m]))' }] }, /no series selector/],
    [{ rules: [{ ...RULE, metricsQuery: "sum(<<.Series>>) by (<<.GroupBy>>)" }] }, /every namespace/],
    [{ rules: [{ ...RULE, seriesQuery: "a", resources: TWO_SPELLINGS }] }, /only namespace is used/],
  ])("that cannot work gets a warning, and the others run", (value, message) => {
    const parsed = parse(value);
    expect(parsed.config).toBeDefined();
    expect(messagesOf(parsed)).toMatch(message);
  });
});
