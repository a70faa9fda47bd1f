// Overlays under -f, which applies no patch. test/backends/kustomize.test.ts renders them with -k.
import { expect, test } from "vitest";
import { credentials, secret } from "../../lab/objects.js";
import { checked, prometheus } from "./fixtures.js";
import {
  app,
  layer,
  max50,
  min20,
  operation,
  overlay,
  patchOf,
  remote,
  target,
  THRESHOLD,
  unfilled,
  UNKNOWN_TYPE,
} from "./overlays.js";

test.each([
  ["two patches that are right together", overlay(app(), [min20, max50])],
  ["a patch over another overlay's", { ...overlay(app(), [max50]), ...layer("eu", "../prod", [min20]) }],
  [
    "a patch file beside an inline patch",
    overlay(app(), [min20], { patches: [{ path: "0.yaml" }, { patch: JSON.stringify(max50) }] }),
  ],
  [
    "a dummy name in a patch with a target",
    overlay(app(), [patchOf({ minReplicaCount: 2 }, { name: "NOT_IMPORTANT" })], {
      patches: [{ path: "0.yaml", target }],
    }),
  ],
  [
    "a value that an inline patch replaces",
    overlay(unfilled, [], { patches: [{ target, patch: operation(THRESHOLD) }] }),
  ],
  [
    "a value that a JSON patch file replaces",
    overlay(unfilled, [operation(THRESHOLD)], { patches: [{ target, path: "0.yaml" }] }),
  ],
  ["a value that a patch file replaces", overlay(unfilled, [patchOf({ triggers: [prometheus()] })])],
  [
    "a value that a replacement fills in",
    overlay(unfilled, [], {
      replacements: [{ targets: [{ select: target, fieldPaths: ["spec.triggers.0.metadata.threshold"] }] }],
    }),
  ],
  ["bounds that a patch puts in order", overlay(app({ minReplicaCount: 20 }), [max50])],
  ["a field that a patch deletes", overlay(app(), [patchOf({ maxReplicaCount: null, minReplicaCount: 20 })])],
  [
    "a key that a generator adds",
    overlay([secret("db", { other: "x" }), credentials("db", { connection: "" })[1]], [], {
      secretGenerator: [{ name: "db", behavior: "merge", literals: ["connection=x"] }],
    }),
  ],
  [
    "a file named Kustomization",
    {
      "app.yaml": app(),
      "0.yaml": max50,
      Kustomization: { resources: ["app.yaml"], patches: [{ path: "0.yaml" }] },
    },
  ],
  [
    "a rule that a remote base may meet",
    remote([patchOf({ idleReplicaCount: 0, minReplicaCount: 200, triggers: [prometheus()] })]),
  ],
  ["overlays that include each other", { ...layer("a", "../b", [max50]), ...layer("b", "../a", [min20]) }],
])("no error comes of %s", async (_, files) => {
  expect((await checked(files)).errors).toEqual([]);
});

test("an error in a base that a JSON patch file leaves alone is found", async () => {
  const files = overlay(unfilled, [operation("/spec/cooldownPeriod")], {
    patches: [{ target, path: "0.yaml" }],
  });
  expect((await checked(files)).errors).toEqual([expect.stringMatching(/^base\/app.yaml.*threshold/)]);
});

test.each([
  ["its base", overlay(app(), [min20])],
  ["a remote base", remote([patchOf(UNKNOWN_TYPE)])],
])("a patch file for %s is one warning, which points to -k", async (_, files) => {
  const { lines, objects } = await checked(files);
  expect(lines).toEqual([expect.stringMatching(/^prod\/0.yaml:1 warning unchecked: it is a patch/)]);
  expect(objects.at(-1).findings[0].remedy).toContain("-k");
});

test.each([
  ["an inline patch", [], { patch: JSON.stringify(patchOf(UNKNOWN_TYPE)) }],
  ["a JSON patch file", [operation("/spec/triggers/0/type")], { target, path: "0.yaml" }],
])("%s is a warning on its kustomization", async (_, files, entry) => {
  const { lines } = await checked({
    ...overlay(app(), files, { patches: [entry] }),
    "other/app.yaml": app(),
  });
  expect(lines).toEqual([expect.stringMatching(/^prod\/kustomization.yaml:1 warning unchecked: .*-k$/)]);
});

test("an inline patch for a remote base is a warning", async () => {
  const { lines } = await checked(
    remote([], { patches: [{ patch: JSON.stringify(patchOf(UNKNOWN_TYPE)) }] }),
  );
  expect(lines).toEqual([expect.stringMatching(/^prod\/kustomization.yaml:1 warning unchecked/)]);
});
