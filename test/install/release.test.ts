// The release workflow cannot run here. actionlint reads it, and the scripts that publish nothing are run.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { bundle, projectRoot } from "../lab/bundle.js";
import { run } from "../lab/cluster.js";
import { plimsoll } from "../lab/command.js";
import { scratchFolder } from "../lab/processes.js";
import { programFolder, programFrom } from "../lab/programs.js";

const WORKFLOW = ".github/workflows/release.yaml";
const read = (...path) => readFileSync(join(...path), "utf8");
const { version } = JSON.parse(read(projectRoot, "package.json"));

function script(name, ...args) {
  expect(read(projectRoot, WORKFLOW)).toContain(`.github/scripts/${name} `);
  const env = { ...process.env, PATH: process.env.PATH + delimiter + programFolder };
  return promisify(execFile)(join(projectRoot, ".github/scripts", name), args, { env });
}

test("actionlint finds nothing", { timeout: 900_000 }, async () => {
  const actionlint = programFrom("actionlint=1", "actionlint");
  expect((await promisify(execFile)(actionlint, [WORKFLOW], { cwd: projectRoot })).stdout).toBe("");
});

test("the package, the chart, the image and --version share one version", async () => {
  expect((await script("check-version.sh", `v${version}`)).stderr).toBe("");
  expect((await plimsoll(["--version"])).stdout).toBe(`${version}\n`);
});

test("a tag of another version is refused", async () => {
  await expect(script("check-version.sh", "v99.0.0")).rejects.toMatchObject({
    stderr: expect.stringMatching(/package.json[^]*Chart.yaml[^]*kustomization.yaml[^]*Dockerfile/),
  });
});

test("the released chart names the released image", async () => {
  const folder = scratchFolder("release");
  await script("package-chart.sh", "ghcr.io/owner/plimsoll", folder);
  const { stdout } = await run("helm", ["template", join(folder, `plimsoll-chart-${version}.tgz`)]);
  expect(stdout).toContain(`image: "ghcr.io/owner/plimsoll:${version}"`);
});

test("the SBOM names the bundled libraries, and npm audit --omit=dev covers each of them", () => {
  const { bomFormat, serialNumber, metadata, components } = JSON.parse(
    read(bundle(), "../plimsoll.cdx.json"),
  );
  expect([bomFormat, metadata.component.purl]).toEqual(["CycloneDX", `pkg:npm/plimsoll@${version}`]);
  expect(serialNumber).toMatch(/^urn:uuid:[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);

  const listed = components.map((it) => `${it.name}@${it.version}`);
  const { dependencies } = JSON.parse(read(projectRoot, "package.json"));
  for (const name of ["express", "yaml", "@grpc/grpc-js"])
    expect(listed).toContain(`${name}@${dependencies[name]}`);
  const audited = Object.entries(JSON.parse(read(projectRoot, "package-lock.json")).packages)
    .filter(([, { dev }]) => !dev)
    .map(([path, locked]) => `${locked.name ?? path.split("node_modules/").at(-1)}@${locked.version}`);
  expect(listed.filter((library) => !audited.includes(library))).toEqual([]);
});
