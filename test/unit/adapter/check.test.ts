import { join } from "node:path";
import { expect, test } from "vitest";
import { checkAdapterConfig } from "../../../src/diagnosis/check/adapter-config.js";
import { queryFiles } from "../../../src/diagnosis/query.js";
import { projectRoot } from "../../lab/bundle.js";
import { folderWith } from "../../lab/command.js";
import { externalMetric, hpa } from "../../lab/objects.js";
import { checked, prometheus } from "../cli/fixtures.js";

const EXAMPLE = join(projectRoot, "examples/prometheus-adapter/config.yaml");
const named = (name, metricName) => externalMetric(name, { ...prometheus(), metricName });

test("the example's rules pass", async () => {
  const { findings } = await checkAdapterConfig(EXAMPLE);
  expect(findings).toMatchObject([{ severity: "ok", message: "it has 2 rules and 1 external rule" }]);
});

test("a query whose brackets do not pair up is an error at its line", async () => {
  const text = "rules:\n- seriesQuery: up\n  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}\n";
  const { findings } = await checkAdapterConfig(join(folderWith({ file: text }), "file"));
  expect(findings.slice(1)).toMatchObject([
    { severity: "error", line: 3, message: "rules[0].metricsQuery has an unmatched (" },
  ]);
});

test("Go's usual delimiters get a warning", async () => {
  const file = "rules:\n- seriesQuery: up\n  metricsQuery: sum(<<.Series>>) by ({{ .GroupBy }})\n";
  const { findings } = await checkAdapterConfig(join(folderWith({ file }), "file"));
  expect(findings.slice(1)).toMatchObject([{ severity: "warning", line: 3, remedy: "write << .GroupBy >>" }]);
});

test.each(["prometheus.monitoring", "http://prometheus:9090"])(
  "the chart's url %s, which the server would refuse, gets a warning unless a flag replaces it",
  async (url) => {
    const path = join(folderWith({ file: { prometheus: { url } } }), "file");
    expect((await checkAdapterConfig(path)).findings.slice(1)).toMatchObject([{ field: "prometheus.url" }]);
    expect((await checkAdapterConfig(path, "http://127.0.0.1:1")).findings).toHaveLength(1);
  },
);

test("a file that is not there is an error", async () => {
  const { findings } = await checkAdapterConfig(join(folderWith({}), "file"));
  expect(findings).toMatchObject([{ severity: "error", message: expect.stringContaining("ENOENT") }]);
});

test("query says that a name alone is neither an external metric nor one of pods", async () => {
  const adapterConfig = join(folderWith({ file: "rules: []" }), "file");
  const options = { filename: [], adapterConfig, prometheusUrl: "http://127.0.0.1:1" };
  await expect(queryFiles("typo", options, expect.unreachable)).rejects.toThrow(
    /no external rule publishes typo, and there is no metric typo for pods/,
  );
});

test("an HPA's metric is found by its metricName, or among the rules", async () => {
  const { config: adapterRules } = await checkAdapterConfig(EXAMPLE);
  const objects = [
    named("rate", "HTTP_rate"),
    ...["http_rate", "queue_depth", "rate"].map((metric, index) => hpa(`app${index}`, metric, "1")),
  ];
  const report = await checked(objects, { adapterRules });
  const doubted = report.objects.filter(({ findings }) =>
    findings.some(({ field }) => field.endsWith("metric.name")),
  );
  expect(doubted.map(({ name }) => name)).toEqual(["app2"]);
});

test.each([
  [[named("one", "a_b"), named("two", "A_B")], /conflict: the ExternalMetric two is served as a_b too/],
  [[named("one", "a/b")], /invalid: spec.metricName cannot be/],
])("a metricName that cannot be served is an error", async (objects, message) => {
  expect((await checked(objects)).errors[0]).toMatch(message);
});
