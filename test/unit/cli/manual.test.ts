// Every manifest that the project shows passes `check`.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../../lab/bundle.js";
import { check, checked } from "./fixtures.js";

const filesIn = (folder, pattern) =>
  readdirSync(join(projectRoot, folder), { recursive: true })
    .map((name) => join(folder, name))
    .filter((name) => pattern.test(name) && !name.includes("node_modules"));

const pages = [
  ...readdirSync(projectRoot).filter((name) => name === "README.md"),
  ...filesIn("docs", /\.md$/),
  ...filesIn("examples", /\.md$/),
];

const blocks = pages.flatMap((page) => {
  const text = readFileSync(join(projectRoot, page), "utf8");
  return [...text.matchAll(/^ *```ya?ml\n([^]*?)^ *```/gm)]
    .filter(([, yaml]) => /apiVersion: *(keda\.sh|plimsoll\.dev)\//.test(yaml))
    .map(({ 1: yaml, index }) => [`${page}:${text.slice(0, index).split("\n").length}`, yaml]);
});

const mistakesIn = ({ findings, objects }) =>
  [...findings, ...objects.flatMap((object) => object.findings)].filter(
    ({ severity, code }) => severity === "error" || code === "ignored",
  );

test.each(blocks)("the manifest at %s", async (_, yaml) => {
  const report = await checked(yaml);
  expect(report.objects).not.toEqual([]);
  expect(mistakesIn(report)).toEqual([]);
});

// prometheus-adapter's rules are no manifest.
test.each(filesIn("examples", /(?<!adapter\/config)\.ya?ml$/))("%s", async (file) => {
  expect(mistakesIn(await check([join(projectRoot, file)]))).toEqual([]);
});
