// Folders as teams keep them: nothing in them may cause a false error or hide a real one.
import { expect, test } from "vitest";
import { toYaml } from "../../lab/command.js";
import {
  credentials,
  externalMetric,
  hpa,
  postgresTrigger,
  scaledObject,
  secret,
} from "../../lab/objects.js";
import { checked, deployment, prometheus } from "./fixtures.js";

const app = (trigger = prometheus(), spec = {}) => [deployment("app"), scaledObject("app", [trigger], spec)];
const patchOf = (spec) => ({ ...scaledObject("app"), spec });
const overlay = (patch) => ({
  "base/app.yaml": app(),
  "prod/kustomization.yaml": { resources: ["../base"], namespace: "prod", patches: [{ path: "patch.yaml" }] },
  "prod/patch.yaml": patch,
});
const [, authentication] = credentials("db", { connection: "" });
const encrypted = (key) => ({
  ...secret("db"),
  data: { [key]: "ENC[AES256_GCM,data:Zm9v,type:str]" },
  sops: { version: "3.9.0" },
});
const sealed = (key) => ({
  apiVersion: "bitnami.com/v1alpha1",
  kind: "SealedSecret",
  metadata: { name: "db" },
  spec: { encryptedData: { [key]: "AgB" } },
});
const database = [app(postgresTrigger("select 1")), authentication];
const fromEnv = {
  type: "postgresql",
  metadata: { query: "select 1", targetQueryValue: "1", connectionFromEnv: "DB" },
};
const TEMPLATE = `{{- if .Values.autoscaling }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "app.name" . }}
{{- end }}
`;

test.each([
  [
    "overlays that repeat a name",
    { "dev/app.yaml": app(), "prod/app.yaml": app(prometheus({ threshold: "9" })) },
  ],
  [
    "an overlay's own Secret",
    {
      "dev/secret.yaml": secret("db", { other: "x" }),
      "prod/all.yaml": [database, secret("db", { connection: "postgres://u@db/shop" })],
    },
  ],
  [
    "another team's Secret of the same name",
    { "a/secret.yaml": secret("db", { other: "x" }), "b/app.yaml": database },
  ],
  [
    "an HPA in one overlay and a ScaledObject in another",
    { "dev/hpa.yaml": hpa("app", "m", "1"), "prod/app.yaml": app() },
  ],
  ["a patch", overlay(patchOf({ maxReplicaCount: 50 }))],
  ["a patch whose base is elsewhere", { ...overlay(patchOf({ maxReplicaCount: 50 })), "base/app.yaml": "" }],
  [
    "a patch that sets a variable",
    {
      ...overlay(deployment("app", { env: [{ name: "DB", value: "postgres://u@db/shop" }] })),
      "base/app.yaml": app(fromEnv),
    },
  ],
  [
    "a base that an inline patch completes",
    {
      "base/app.yaml": app(prometheus({ serverAddress: undefined })),
      "prod/kustomization.yaml": {
        patches: [
          {
            target: { kind: "ScaledObject" },
            patch: "- {op: add, path: /spec/triggers/0/metadata/serverAddress, value: 'http://p'}",
          },
        ],
      },
    },
  ],
  ["a Helm template", { "chart/templates/so.yaml": TEMPLATE }],
  [
    "a Helm template that happens to be YAML",
    { "so.yaml": toYaml(app()).replace("maxReplicaCount: 10", "maxReplicaCount: {{ .Values.max }}") },
  ],
  ["a quoted Helm value", { "so.yaml": app(prometheus({ threshold: "{{ .Values.threshold }}" })) }],
  [
    "Flux variables",
    { "so.yaml": app(prometheus({ serverAddress: "${PROMETHEUS}" }), { maxReplicaCount: "${MAX}" }) },
  ],
  [
    "a Secret that is yet to be filled in",
    { "app.yaml": [database, secret("db", { connection: "${DATABASE_URL}" })] },
  ],
  ["a SOPS Secret", { "app.yaml": [database, encrypted("connection")] }],
  ["a SealedSecret", { "app.yaml": [database, sealed("connection")] }],
  [
    "values files and other tools' files",
    {
      "values.yaml": "metadata: {a: 1}\nspec: {b: 2}\n",
      "tsconfig.json": '{ /* a: */ "a": [1,, }',
      "README.md": "kind: ScaledObject",
    },
  ],
  [
    "another product's ExternalMetric",
    { "a.yaml": { ...externalMetric("m", {}), apiVersion: "metrics.aws/v1alpha1" } },
  ],
])("no error comes of %s", async (_, files) => {
  expect((await checked({ ...files, "other.yaml": deployment("other") })).errors).toEqual([]);
});

test.each([
  [
    "in one overlay of two",
    { "dev/app.yaml": app(), "prod/app.yaml": app(prometheus({ threshold: "x" })) },
    /^prod\/app.yaml.*threshold/,
  ],
  ["in a patch", overlay(patchOf({ maxReplicas: 50 })), /^prod\/patch.yaml:6 .*maxReplicas/],
  [
    "in a patched base",
    { ...overlay(patchOf({ maxReplicaCount: 50 })), "base/app.yaml": app(prometheus({ query: undefined })) },
    /^base\/app.yaml.*query is required/,
  ],
  [
    "in a partial object that no kustomization lists",
    { "a.yaml": patchOf({ triggers: [prometheus()] }) },
    /scaleTargetRef is required/,
  ],
  [
    "beside a placeholder",
    { "so.yaml": app(prometheus({ query: undefined }), { maxReplicaCount: "${MAX}" }) },
    /query is required/,
  ],
  [
    "after a template",
    { "so.yaml": `${TEMPLATE}---\n${toYaml(app(prometheus({ query: undefined })))}` },
    /query is required/,
  ],
  [
    "under an annotation for another tool's templates",
    { "so.yaml": scaledObject("app", [{ type: "solace" }], {}, { alert: "{{ $labels.pod }}" }) },
    /solace/,
  ],
  ["in a SOPS Secret's keys", { "app.yaml": [...database, encrypted("url")] }, /has no key "connection"/],
  ["in a SealedSecret's keys", { "app.yaml": [...database, sealed("url")] }, /has no key "connection"/],
  [
    "in a ScaledObject's YAML",
    { "so.yaml": toYaml(app()).replace("  triggers:", "\ttriggers:") },
    /^so.yaml:\d+ error unreadable: not valid YAML/,
  ],
])("an error %s is found", async (_, files, expected) => {
  expect((await checked(files)).errors).toEqual([expect.stringMatching(expected)]);
});

test("a template is mentioned only if it holds one of Plimsoll's kinds", async () => {
  const { lines } = await checked({
    "other.yaml": deployment("other"),
    "so.yaml": TEMPLATE,
    "service.yaml": "{{- if .Values.a }}\nkind: Service\n{{- end }}\n",
  });
  expect(lines).toEqual([expect.stringMatching(/^so.yaml:\d warning unchecked: .*helm template/)]);
});
