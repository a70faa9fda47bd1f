// Bases and overlays, as files by name.
import { scaledObject } from "../../lab/objects.js";
import { deployment, prometheus } from "./fixtures.js";

export const UNKNOWN_TYPE = { triggers: [{ type: "no-such-scaler" }] };
export const app = (spec = {}) => [deployment("app"), scaledObject("app", [prometheus()], spec)];
export const patchOf = (spec, metadata = { name: "app" }) => ({ ...scaledObject("app"), metadata, spec });
export const layer = (folder, below, patches, fields = {}) => ({
  [`${folder}/kustomization.yaml`]: {
    resources: [below],
    patches: patches.map((_, index) => ({ path: `${index}.yaml` })),
    ...fields,
  },
  ...Object.fromEntries(patches.map((patch, index) => [`${folder}/${index}.yaml`, patch])),
});
export const overlay = (base, patches, fields) => ({
  "base/kustomization.yaml": { resources: ["app.yaml"] },
  "base/app.yaml": base,
  ...layer("prod", "../base/", patches, fields),
});
export const remote = (patches, fields) => layer("prod", "https://example.invalid/base", patches, fields);
export const target = { kind: "ScaledObject" };
export const operation = (path) => JSON.stringify([{ op: "replace", path, value: "3" }]);
export const THRESHOLD = "/spec/triggers/0/metadata/threshold";
export const unfilled = app({ triggers: [prometheus({ threshold: "REPLACE_ME" })] });
export const [min20, max50] = [patchOf({ minReplicaCount: 20 }), patchOf({ maxReplicaCount: 50 })];
