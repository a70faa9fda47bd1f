import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { projectRoot } from "../lab/bundle.js";

const withOnlyNode = (...files) =>
  promisify(execFile)(process.execPath, ["test/run.js", ...files], {
    cwd: projectRoot,
    env: { PATH: "", NO_COLOR: "1" },
  });

test("without micromamba, npm test runs the unit tests and ends with what it left out", async () => {
  const { stdout } = await withOnlyNode("test/unit/docs/links", "test/e2e/tls", "test/backends/redis");
  expect(stdout).toMatch(
    /Test Files +1 passed \(1\)[^]*Left out[^]*test\/backends[^]*test\/e2e[^]*install micromamba/,
  );
}, 120_000);

test("it fails when vitest does", async () => {
  await expect(withOnlyNode("no-such-file")).rejects.toMatchObject({ code: 1 });
}, 120_000);
