// `check -k`, rendered by the real kubectl.
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { bundle } from "../lab/bundle.js";
import { folderWith, plimsoll, toYaml } from "../lab/command.js";
import { credentials, hpa, scaledObject } from "../lab/objects.js";
import { program } from "../lab/programs.js";
import { inNamespace, prometheus } from "../unit/cli/fixtures.js";
import {
  app,
  layer,
  max50,
  min20,
  operation,
  overlay,
  patchOf,
  target,
  THRESHOLD,
  unfilled,
  UNKNOWN_TYPE,
} from "../unit/cli/overlays.js";

beforeAll(bundle);

/** A PATH that holds kubectl and nothing else, so that no kustomize of the machine's is used. */
function pathWithKubectl() {
  const folder = folderWith({});
  symlinkSync(program("kubectl"), join(folder, "kubectl"));
  return folder;
}

const run = (files, args, PATH = pathWithKubectl()) =>
  plimsoll(["check", ...args], { cwd: folderWith(files), env: { ...process.env, PATH } });

async function rendered(files, folder = "prod") {
  const { code, stdout } = await run(files, ["-k", folder, "-o", "json"]);
  const { objects } = JSON.parse(stdout);
  const findings = objects.flatMap((object) => object.findings).filter(({ severity }) => severity !== "note");
  return {
    code,
    objects,
    lines: findings.map(({ severity, code, message }) => `${severity} ${code}: ${message}`),
  };
}

describe.concurrent("check -k", () => {
  test.each([
    ["two patches that are right together", overlay(app(), [min20, max50])],
    [
      "a value that a JSON patch replaces",
      overlay(unfilled, [], { patches: [{ target, patch: operation(THRESHOLD) }] }),
    ],
    ["an HPA that is not listed", { ...overlay(app(), []), "base/hpa.yaml": hpa("app", "m", "1") }],
  ])("finds nothing in %s", async (_, files) => {
    expect(await rendered(files)).toMatchObject({ code: 0, lines: [], objects: [{ verdict: "supported" }] });
  });

  const shop = { name: "app", namespace: "shop" };
  test.each([
    ["between a patch and its base", overlay(app(), [min20]), /error invalid: .*must not exceed/],
    [
      "in an overlay that changes the namespace",
      overlay(inNamespace("shop", app()), [patchOf({ minReplicaCount: 20 }, shop)], { namespace: "prod" }),
      /must not exceed/,
    ],
    [
      "in a field that the patch does not write",
      overlay(app({ minReplicaCount: 5 }), [patchOf({ maxReplicaCount: 2 }), patchOf({ cooldownPeriod: 2 })]),
      /must not exceed/,
    ],
    [
      "that only a sibling overlay would mend",
      { ...overlay(app(), [min20]), ...layer("dev", "../base", [max50]) },
      /must not exceed/,
    ],
    [
      "in a patch's triggers",
      overlay(app(), [patchOf({ triggers: [prometheus({ query: undefined })] })]),
      /query is required/,
    ],
    [
      "in an inline patch",
      overlay(app(), [], { patches: [{ patch: JSON.stringify(patchOf(UNKNOWN_TYPE)) }] }),
      /error unsupported: .*no-such-scaler/,
    ],
  ])("finds a mistake %s", async (_, files, expected) => {
    const { code, lines } = await rendered(files);
    expect(lines).toEqual([expect.stringMatching(expected)]);
    expect(code).toBe(1);
  });

  test("sees the keys of a generated Secret", async () => {
    const secretGenerator = [{ name: "db", literals: ["url=x"], options: { disableNameSuffixHash: true } }];
    const { lines } = await rendered(
      overlay([credentials("db", { connection: "" })[1]], [], { secretGenerator }),
    );
    expect(lines).toEqual([expect.stringContaining('has no key "connection"')]);
  });

  test("judges each overlay alone, and names it", async () => {
    const files = { ...overlay(app(), [min20]), ...layer("dev", "../base", [max50]) };
    const { code, stdout } = await run(files, ["-k", "dev", "-k", "prod"]);
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /^dev \(rendered\):\d+: ScaledObject app: supported \(from dev\/kustomization.yaml\)\nprod \(rendered\):\d+: ScaledObject app: invalid \(from prod\/kustomization.yaml\)\n/,
    );
  });

  test("prefers kustomize to kubectl", async () => {
    // A stand-in, which renders something else than kubectl would.
    const path = pathWithKubectl();
    const script = `#!/bin/sh\n[ "$1" = build ] && echo '${toYaml(scaledObject("from-kustomize", [prometheus()]))}'\n`;
    writeFileSync(join(path, "kustomize"), script, { mode: 0o755 });
    expect((await run(overlay(app(), []), ["-k", "prod"], path)).stdout).toContain(
      "ScaledObject from-kustomize",
    );
  });

  test.each([
    ["a build that fails", ["-k", "prod"], 1, /^error: kubectl kustomize prod failed: .*gone.yaml/],
    ["a folder that does not exist", ["-k", "nowhere"], 1, /^error: nowhere does not exist\n$/],
    ["-f beside it", ["-k", "prod", "-f", "prod"], 2, /give one of/],
  ])("names %s", async (_, args, code, stderr) => {
    const files = { "prod/kustomization.yaml": { resources: ["gone.yaml"] } };
    expect(await run(files, args)).toEqual({ code, stdout: "", stderr: expect.stringMatching(stderr) });
  });

  test("says what to install", async () => {
    expect(await run(overlay(app(), []), ["-k", "prod"], folderWith({}))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("needs kustomize or kubectl"),
    });
  });
});
