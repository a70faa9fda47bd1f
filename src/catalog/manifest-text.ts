// Reads the objects in one file's text. A wrong document fails alone.
import {
  type Document,
  isMap,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  visit,
} from "yaml";
import { messageOf } from "../../scalers/contract/index.js";
import type { Manifest } from "../resources/object.js";
import type { FieldPath } from "../resources/validation.js";

export interface FileObject {
  object: Manifest & { apiVersion: string; kind: string };
  file: string;
  /** The line of a field, or of the nearest enclosing one that exists. */
  lineOf(path?: FieldPath): number;
  /** The fields that were written as numbers or booleans, and were read as text. */
  unquoted(path: FieldPath): boolean;
}

export interface FileProblem {
  file: string;
  line?: number;
  message: string;
}

export interface Manifests {
  objects: FileObject[];
  problems: FileProblem[];
}

export const describeProblem = ({ file, line, message }: FileProblem): string =>
  `${file}${line === undefined ? "" : `:${line}`}: ${message}`;

const TEXT_MAPS = new Set([
  "metadata",
  "data",
  "stringData",
  "labels",
  "annotations",
  "env",
  "scalingModifiers",
]);
const TEXT_FIELDS = new Set(["name", "key", "parameter"]);

/** Keeps `0123` and `1.10` as typed wherever Kubernetes wants text, and drops keys that have no value. */
function keepTextAsTyped(document: Document, retyped: WeakSet<object>): void {
  visit(document, {
    Pair(_, { key, value }, ancestors) {
      if (value === null || (isScalar(value) && value.value === null)) return visit.REMOVE;
      if (!isScalar(key) || !isScalar(value) || typeof value.value === "string") return undefined;
      const parent = ancestors.findLast(isPair)?.key;
      const inTextMap = isScalar(parent) && TEXT_MAPS.has(String(parent.value)) && key.value !== "generation";
      if (inTextMap || TEXT_FIELDS.has(String(key.value))) {
        value.value = value.source;
        retyped.add(value);
      }
      return undefined;
    },
  });
}

/** The deepest node on the path, and the key that leads to it. */
function descend(root: unknown, path: FieldPath): { node: unknown; marker: unknown } {
  let [node, marker] = [root, root];
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    const next: unknown = isSeq(node) ? node.items[Number(step)] : pair?.value;
    if (!next) break;
    [node, marker] = [next, pair?.key ?? next];
  }
  return { node, marker };
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Each object in a document with its path there, looking inside a `List` or a bare array. */
function* objectsIn(value: unknown, path: FieldPath): Generator<[Record<string, unknown>, FieldPath]> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* objectsIn(item, [...path, index]);
  } else if (isRecord(value)) {
    if (String(value.kind).endsWith("List") && Array.isArray(value.items))
      yield* objectsIn(value.items, [...path, "items"]);
    else yield [value, path];
  }
}

export function parseManifests(text: string, file: string): Manifests {
  const result: Manifests = { objects: [], problems: [] };
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  const retyped = new WeakSet<object>();

  // Without prettyErrors a message never quotes the line, which may hold a secret.
  for (const document of parseAllDocuments(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: "silent",
  })) {
    const [error] = document.errors;
    if (error) {
      result.problems.push({ file, line: lineAt(error.pos[0]), message: `not valid YAML: ${error.message}` });
      continue;
    }
    try {
      keepTextAsTyped(document, retyped);
      for (const [value, base] of objectsIn(document.toJS({ maxAliasCount: 10_000 }), [])) {
        const at = (path: FieldPath): ReturnType<typeof descend> =>
          descend(document.contents, [...base, ...path]);
        const lineOf = (path: FieldPath = []): number => lineAt((at(path).marker as Node | null)?.range?.[0]);
        const { apiVersion, kind, metadata } = value;
        if (typeof kind === "string" && typeof apiVersion === "string") {
          const object = {
            ...value,
            apiVersion,
            kind,
            metadata: (isRecord(metadata) ? metadata : {}) as unknown,
          } as FileObject["object"];
          result.objects.push({
            object,
            file,
            lineOf,
            unquoted: (path) => retyped.has(at(path).node as object),
          });
        } else if (isRecord(metadata) && (kind ?? apiVersion ?? value.spec) !== undefined) {
          result.problems.push({
            file,
            line: lineOf(),
            message: `${kind === undefined ? "kind" : "apiVersion"} is missing`,
          });
        }
      }
    } catch (failure) {
      result.problems.push({
        file,
        line: lineAt(document.range[0]),
        message: `not valid YAML: ${messageOf(failure)}`,
      });
    }
  }
  return result;
}
