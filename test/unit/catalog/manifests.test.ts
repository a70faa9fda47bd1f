// Manifests as people save them.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { FileSource } from "../../../src/sources/file-source.js";
import { listManifestFiles, readManifestFiles } from "../../../src/sources/manifest-files.js";
import { parseManifests } from "../../../src/sources/manifest-text.js";
import { folderWith, toYaml } from "../../lab/command.js";
import {
  credentials,
  deployment,
  externalMetric,
  hpa,
  postgresTrigger,
  scaledJob,
  scaledObject,
} from "../../lab/objects.js";
import { check } from "../cli/fixtures.js";

const metric = (name) =>
  externalMetric(name, {
    type: "prometheus",
    metadata: { query: "up\nor down\n", threshold: "1.10", unsafeSsl: "true" },
  });
const BOTH = [metric("a"), metric("b")];
const CLEAN = toYaml(BOTH);

const readFolder = async (folder) => readManifestFiles(await listManifestFiles([folder]));
const read = (files) =>
  readFolder(folderWith(typeof files === "string" || Buffer.isBuffer(files) ? { "a.yaml": files } : files));

test.each([
  ["several documents", CLEAN],
  [
    "empty documents and comments",
    `# head\n---\n---\n${CLEAN.replace("---\n", "...\n--- # next\n# nothing\n---\n")}---\n`,
  ],
  ["a List", toYaml({ apiVersion: "v1", kind: "List", items: BOTH })],
  ["JSON indented with tabs", { "a.json": JSON.stringify(BOTH, null, "\t") }],
  ["folders", { "x/a.YML": BOTH[0], "y/z/b.yaml": BOTH[1], ".git/c.yaml": metric("c"), "notes.txt": "{" }],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["lone CRs", `# head\n${CLEAN}`.replaceAll("\n", "\r")],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le").swap16()],
  ["Latin-1 in a comment", Buffer.from(`# café\n${CLEAN}`, "latin1")],
  ["a byte order mark", `\uFEFF${CLEAN}`],
  [
    "a byte order mark in each of two joined files",
    BOTH.map((object) => `\uFEFF${toYaml(object)}`).join("---\n"),
  ],
  ["unquoted numbers and booleans", CLEAN.replaceAll('"', "")],
  ["keys with no value", CLEAN.replaceAll("spec:", "  labels:\nspec:\n  authenticationRef:")],
  [
    "anchors and merge keys",
    `- {apiVersion: &v plimsoll.dev/v1alpha1, kind: ExternalMetric, metadata: {name: a}, spec: &s ${JSON.stringify(BOTH[0].spec)}}
- {apiVersion: *v, kind: ExternalMetric, metadata: {name: b}, spec: {<<: *s}}`,
  ],
  [
    "values files",
    { "a.yaml": CLEAN, "values.yaml": "replicas: 2\nkind: worker\n", "list.yaml": "- 1\n- a\n" },
  ],
])("%s give the same objects", async (_, files) => {
  const { objects, problems } = await read(files);
  expect([objects.map(({ object }) => object), problems]).toEqual([BOTH, []]);
});

test("an anchored number stays a number where its alias is used", () => {
  const [{ object }] = parseManifests(
    "apiVersion: v1\nkind: A\nspec: {metadata: {threshold: &n 5}, max: *n}",
    "a",
  ).objects;
  expect(object.spec.max).toBe(5);
});

const specOf = (spec) => parseManifests(`apiVersion: v1\nkind: A\nspec: ${spec}`, "a").objects[0];

test.each([
  ["yes", true],
  ["N", false],
  ["Off", false],
  ["oN", "oN"],
  ['"yes"', "yes"],
  ["!!str yes", "yes"],
  ["010", 8],
  ["-010", -8],
  ["08", 8],
  ["0b11", 3],
  ["1_000", 1000],
  ["_1", "_1"],
  ["1:30", "1:30"],
  ["2001-01-01", "2001-01-01"],
])("%s is read as kubectl reads it", (text, value) => {
  expect(specOf(`{a: ${text}}`).object.spec.a).toBe(value);
});

test("text and keys stay as typed, and those that kubectl would change are pointed out", () => {
  const found = specOf("{metadata: {queueName: no, a: 010, on: x, b: 1.10, c: true, 'n': 'no'}}");
  expect(found.object.spec.metadata).toEqual({
    queueName: "no",
    a: "010",
    on: "x",
    b: "1.10",
    c: "true",
    n: "no",
  });
  expect(found.ambiguities().map(({ path }) => path.at(-1))).toEqual(["queueName", "a", "on"]);
});

test("a reference to one of our objects is no object", () => {
  const { problems } = parseManifests(
    toYaml({
      ...deployment("a"),
      metadata: { ownerReferences: [{ apiVersion: "keda.sh/v1alpha1", kind: "ScaledJob" }] },
    }),
    "a",
  );
  expect(problems).toEqual([]);
});

test("a folder that links to itself is read once", async () => {
  const folder = folderWith({ "a.yaml": CLEAN });
  symlinkSync(folder, join(folder, "loop"));
  expect((await readFolder(folder)).objects).toHaveLength(2);
});

test("unrelated kinds are passed over", async () => {
  const source = new FileSource("default");
  source.load(await read(toYaml(deployment("app"), { apiVersion: "example.com/v1", kind: "Widget" }, BOTH)));
  expect([source.problems, source.store({ kind: "ExternalMetric" }).values().length]).toEqual([[], 2]);
});

test("a broken document fails alone, at its line", async () => {
  const { objects, problems } = await read(`a: 1\nb: 1\nb: 2\n---\n${CLEAN}`);
  expect(problems).toMatchObject([{ line: 3, message: expect.stringContaining("unique") }]);
  expect(objects.map((found) => found.lineOf(["spec", "type"]))).toEqual([10, 23]);
});

const aliases = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join(
  "\n",
);

test.each([
  ["UTF-16 with no byte order mark", Buffer.from(CLEAN, "utf16le"), /save the file as UTF-8/],
  ["a no-break space", toYaml(BOTH[0]).replace("name: ", "name:\u00A0"), /no-break space/],
  ["a tab", toYaml(BOTH[0]).replace("  name", "\tname"), /Tabs are not allowed/],
  ["Latin-1", Buffer.from(toYaml(metric("café")), "latin1"), /not UTF-8/],
  ["a file past the limit", Buffer.alloc(16 * 1024 * 1024 + 1, "#"), /limit of 16 MiB/],
  ["a list of 15 MiB", `kind: List\nitems:\n${"- a: b\n".repeat(2_200_000)}`, /limit of 200000 lines/],
  ["a list on one line", `[${"1,".repeat(200_001)}]`, /limit of 200000 lines/],
  ["thousands of aliases", `- &a x\n${"- *a\n".repeat(10_000)}`, /limit of 10000 anchors/],
  ["aliases that multiply", `a0: &a0 [x]\n${aliases}`, /alias count/],
  ["an object with no kind", toYaml({ ...BOTH[0], kind: undefined }), /kind is missing/],
])("%s is refused with its cause", async (_, content, cause) => {
  expect(await read(content)).toMatchObject({
    objects: [],
    problems: [{ message: expect.stringMatching(cause) }],
  });
});

test("a map of 30,000 keys is read, and a repeat among them is found", { timeout: 30_000 }, async () => {
  const keys = Array.from({ length: 30_000 }, (_, index) => `  key${index}: v\n`).join("");
  const text = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n${keys}`;
  expect((await read(text)).objects[0].lineOf(["data", "key29999"])).toBe(30_004);
  expect((await read(`${text}  key7: w\n`)).problems).toMatchObject([{ line: 30_005 }]);
});

test("damaged manifests never crash the reader or check, and never show the secret", async () => {
  const trigger = postgresTrigger("select 1");
  const lines = toYaml(
    deployment("app"),
    scaledObject("app", [trigger], {}, { "autoscaling.keda.sh/paused": "true" }),
    scaledJob("job", [trigger]),
    hpa("other", "a", "5"),
    credentials("db", { connection: "postgres://u:hunter2@db/shop" }),
  ).split("\n");
  const junk = fc.constantFrom(
    "",
    " 1",
    " []",
    " {}",
    " [1]",
    " {a: [b]}",
    " null",
    " true",
    " *a",
    " {{ a }}",
    ' "',
    " |",
    "\t-",
  );
  const edits = fc.array(fc.tuple(fc.nat(lines.length - 1), fc.option(junk)), { minLength: 1, maxLength: 4 });
  const survives = async (changes) => {
    const damaged = [...lines];
    for (const [at, value] of changes)
      damaged[at] = value === null ? "" : damaged[at].replace(/:.*/, `:${value}`);
    const folder = folderWith({ "a.yaml": damaged.join("\n") });
    new FileSource("default").load(await readFolder(folder));
    expect(JSON.stringify(await check([folder]))).not.toMatch(/hunter2|is not a function|Cannot read/);
  };
  await fc.assert(fc.asyncProperty(edits, survives), { seed: 8, numRuns: 100 });
});
