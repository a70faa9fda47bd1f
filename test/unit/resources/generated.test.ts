import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { generatedManifests } from "../../../apiservice/generate.js";

test("the generated manifests are up to date; `npm run generate` rewrites them", () => {
  const generated = [...generatedManifests()];
  expect(generated.length).toBeGreaterThanOrEqual(5);
  for (const [path, text] of generated) expect(readFileSync(path, "utf8"), path).toBe(text);
});
