// `check` as a gate in CI: its exit code and its SARIF.
import { beforeAll, describe, expect, test } from "vitest";
import { bundle } from "../../lab/bundle.js";
import { folderWith, plimsoll, toYaml } from "../../lab/command.js";
import { scaledJob, scaledObject } from "../../lab/objects.js";
import { deployment, prometheus } from "./fixtures.js";

beforeAll(bundle, 120_000);

const piped = (input, ...flags) => plimsoll(["check", "-f", "-", ...flags], { input });
const misspelt = toYaml(deployment("app"), scaledObject("app", [prometheus({ treshold: "1" })]));

describe("check", { timeout: 60_000 }, () => {
  test.for([
    ["a warning passes", misspelt, [], 0, /warning: metadata.treshold/],
    ["and fails under --strict", misspelt, ["--strict"], 1, /0 errors, 1 warning/],
    [
      "unless its code is muted",
      misspelt,
      ["--strict", "--ignore", "trap,ignored"],
      0,
      /0 errors, 0 warnings/,
    ],
    ["a code that does not exist is refused", misspelt, ["--ignore", "ignore"], 2, /is not a code.*ignored/],
    ["no input fails", "", [], 1, /<stdin>: error: it holds no Kubernetes object/],
    ["as do comments alone", "---\n# Source: shop/templates/a.yaml\n", [], 1, /holds no Kubernetes object/],
    ["other kinds alone pass", toYaml(deployment("app")), ["--strict"], 0, /Found no/],
  ])("%s", async ([, input, flags, expected, output]) => {
    const { code, stdout, stderr } = await piped(input, ...flags);
    expect([code, stdout + stderr]).toEqual([expected, expect.stringMatching(output)]);
  });

  test("an empty pipe fails beside a good file", async () => {
    const { code, stdout } = await piped("", "-f", folderWith({ "a.yaml": [deployment("app")] }));
    expect([code, stdout]).toEqual([1, expect.stringContaining("<stdin>: error")]);
  });

  test("as does an empty file that is named, but not one in a folder", async () => {
    const cwd = folderWith({ "a.yaml": [deployment("app")], "rendered.yaml": "" });
    const named = await plimsoll(["check", "-f", "a.yaml", "-f", "./rendered.yaml"], { cwd });
    expect([named.code, named.stdout]).toEqual([
      1,
      expect.stringMatching(/^rendered.yaml: error: it holds no/),
    ]);
    expect((await plimsoll(["check", "-f", "."], { cwd })).code).toBe(0);
  });

  test("differences from KEDA show only when asked for", async () => {
    const input = toYaml(scaledJob("work", [prometheus()]));
    const [plain, asked] = await Promise.all([piped(input), piped(input, "--differences")]);
    expect(plain.stdout).toMatch(/work: supported\n\n1 object: 1 supported/);
    expect(asked.stdout).toMatch(/work: different from KEDA\n.*note: spec.rollout.strategy is not set/);
  });

  const places = ({ stdout }) =>
    JSON.parse(stdout).runs[0].results.map(({ ruleId, level, locations: [{ physicalLocation: at }] }) =>
      [level, ruleId, `${at.artifactLocation.uri}:${at.region.startLine}`].join(" "),
    );

  test("SARIF points at the template that Helm names", async () => {
    const rendered = [
      ["first", scaledObject("a", [prometheus({ query: undefined })])],
      ["deployment", deployment("a")],
      ["scaled object", scaledObject("b", [prometheus()])],
    ].map(([name, object]) => `---\n# Source: shop/templates/${name}.yaml\n${toYaml(object)}`);
    const [plain, inFolder] = await Promise.all(
      [[], ["--chart", "deploy/chart"]].map((flags) => piped(rendered.join(""), "-o", "sarif", ...flags)),
    );
    expect([plain.code, JSON.parse(plain.stdout).version]).toEqual([1, "2.1.0"]);
    expect(places(plain)).toEqual([
      "error invalid shop/templates/first.yaml:1",
      "warning unchecked shop/templates/scaled%20object.yaml:1",
    ]);
    expect(places(inFolder)[0]).toBe("error invalid deploy/chart/templates/first.yaml:1");
  });

  test("SARIF points at the line of a plain file", async () => {
    const cwd = folderWith({ "prod/app.yaml": misspelt });
    const line = misspelt.split("\n").findIndex((text) => text.includes("treshold")) + 1;
    expect(places(await plimsoll(["check", "-f", "prod", "-o", "sarif"], { cwd }))).toEqual([
      `warning ignored prod/app.yaml:${line}`,
    ]);
  });
});
