// Overlays: each error here is one that `kustomize build | plimsoll check -f -` gives too.
import { expect, test } from "vitest";
import { credentials, deployment, scaledJob, scaledObject, secret } from "../../lab/objects.js";
import { checked, inNamespace, prometheus } from "./fixtures.js";

const KAFKA = { triggers: [{ type: "kafka" }] };
const app = (spec = {}) => [deployment("app"), scaledObject("app", [prometheus()], spec)];
const patchOf = (spec, metadata = { name: "app" }) => ({ ...scaledObject("app"), metadata, spec });
const layer = (folder, below, patches, fields = {}) => ({
  [`${folder}/kustomization.yaml`]: {
    resources: [below],
    patches: patches.map((_, index) => ({ path: `${index}.yaml` })),
    ...fields,
  },
  ...Object.fromEntries(patches.map((patch, index) => [`${folder}/${index}.yaml`, patch])),
});
const overlay = (base, patches, fields) => ({
  "base/kustomization.yaml": { resources: ["app.yaml"] },
  "base/app.yaml": base,
  ...layer("prod", "../base/", patches, fields),
});
const remote = (patches, fields) => layer("prod", "https://example.invalid/base", patches, fields);
const target = { kind: "ScaledObject" };
const operation = (path) => JSON.stringify([{ op: "replace", path, value: "3" }]);
const THRESHOLD = "/spec/triggers/0/metadata/threshold";
const unfilled = app({ triggers: [prometheus({ threshold: "REPLACE_ME" })] });
const [min20, max50] = [patchOf({ minReplicaCount: 20 }), patchOf({ maxReplicaCount: 50 })];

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

test.each([
  [
    "in an overlay that changes the namespace",
    overlay(
      inNamespace("shop", app()),
      [patchOf({ minReplicaCount: 20 }, { name: "app", namespace: "shop" })],
      {
        namespace: "prod",
      },
    ),
    /^prod\/0.yaml.*must not exceed/,
  ],
  ["in a patch for a remote base", remote([patchOf(KAFKA)]), /^prod\/0.yaml.*unsupported.*kafka/],
  ["in a patch for a remote ScaledJob", remote([{ ...scaledJob("job"), spec: KAFKA }]), /unsupported.*kafka/],
  [
    "in a field that the patch does not write",
    overlay(app({ minReplicaCount: 5 }), [patchOf({ maxReplicaCount: 2 }), patchOf({ cooldownPeriod: 2 })]),
    /^prod\/1.yaml.*must not exceed/,
  ],
  [
    "that only a sibling overlay would mend",
    { ...overlay(app(), [min20]), ...layer("dev", "../base", [max50]) },
    /^prod\/0.yaml.*must not exceed/,
  ],
  [
    "that a JSON patch file leaves alone",
    overlay(unfilled, [operation("/spec/cooldownPeriod")], { patches: [{ target, path: "0.yaml" }] }),
    /^base\/app.yaml.*threshold/,
  ],
])("an error %s is found", async (_, files, expected) => {
  expect((await checked(files)).errors).toEqual([expect.stringMatching(expected)]);
});

test.each([
  ["an inline patch", [], { patch: JSON.stringify(patchOf(KAFKA)) }],
  ["a JSON patch file", [operation("/spec/triggers/0/type")], { target, path: "0.yaml" }],
])("%s is a warning on the objects that it targets", async (_, files, entry) => {
  const { lines } = await checked({
    ...overlay(app(), files, { patches: [entry] }),
    "other/app.yaml": app(),
  });
  expect(lines).toEqual([
    expect.stringMatching(/^base\/app.yaml:\d+ warning unchecked: the patch at prod\/kustomization.yaml:4 /),
  ]);
});

test("an inline patch for a remote base is a warning", async () => {
  const { lines } = await checked(remote([], { patches: [{ patch: JSON.stringify(patchOf(KAFKA)) }] }));
  expect(lines).toEqual([expect.stringMatching(/^prod\/kustomization.yaml:4 warning unchecked/)]);
});
