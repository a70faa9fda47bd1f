import { join } from "node:path";
import { expect, test } from "vitest";
import { queryFiles } from "../../../src/diagnosis/query.js";
import { folderWith } from "../../lab/command.js";
import { constantMetric } from "../../lab/constant-metric.js";
import { deployment, externalMetric, scaledObject } from "../../lab/objects.js";

const constant = (value) => constantMetric("", "", value).spec;

async function query(text, objects, { withRules, ...options } = {}) {
  const folder = folderWith({ "app.yaml": objects, "rules.txt": "rules: []" });
  const rules = withRules && {
    adapterConfig: join(folder, "rules.txt"),
    prometheusUrl: "http://127.0.0.1:1",
  };
  const warnings = [];
  const flags = { filename: [folder], at: Date.parse("2027-06-01T12:00:00Z"), ...rules, ...options };
  const { lines } = await queryFiles(text, flags, (warning) => warnings.push(warning));
  return { lines, warnings };
}

test.each([
  ["so/app", /3 \/ 1 per pod/],
  ["em/app", /^app_depth 7/],
])("%s means that kind, beside a renamed ExternalMetric", async (text, expected) => {
  const renamed = externalMetric("app", { ...constant(7), metricName: "app_depth" });
  expect((await query(text, [renamed, scaledObject("app", [constant(3)])])).lines[0]).toMatch(expected);
});

test.each([
  ["so/ap", undefined, /ScaledObject default\/ap is not in the files/],
  ["widgets/depth", undefined, /"widgets" is not one of/],
  ["depth", undefined, /no external rule publishes depth/],
  ["elsewhere", "shop", /no external rule publishes elsewhere/],
])("%s goes to the rules only if it can mean no object", async (text, namespace, expected) => {
  const objects = [
    scaledObject("app", [constant(3)]),
    deployment("depth"),
    constantMetric("other", "elsewhere", 1),
  ];
  await expect(query(text, objects, { withRules: true, namespace })).rejects.toThrow(expected);
});

const behavior = { scaleDown: { stabilizationWindowSeconds: 7_200 } };

test.each([
  [{ advanced: { horizontalPodAutoscalerConfig: { behavior } } }, undefined, /from 0 to 3600/],
  [{}, { "plimsoll.dev/target-wait": "30" }, /must be a duration/],
  [{}, { "autoscaling.keda.sh/pasued": "true" }, /unknown and ignored/],
])("warns of %j %j, which a cluster would not follow", async (spec, annotations, expected) => {
  const { warnings } = await query("app", scaledObject("app", [constant(3)], spec, annotations));
  expect(warnings).toEqual([expect.stringMatching(expected)]);
});
