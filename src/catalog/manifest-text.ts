// Reads the objects in one file's text. A wrong document fails alone.
import { basename } from "node:path";
import {
  type Document,
  isCollection,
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
  unquoted: (path: FieldPath) => boolean;
}

export interface FileProblem {
  file: string;
  line?: number;
  message: string;
  /** The document at fault, which may hold secrets. Absent if the file could not be read at all. */
  text?: string;
}

export interface Manifests {
  objects: FileObject[];
  problems: FileProblem[];
}

export const describeProblem = ({ file, line, message }: FileProblem): string =>
  `${file}${line === undefined ? "" : `:${line}`}: ${message}`;

export const KUSTOMIZATION = { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization" };
export const IS_TEMPLATE = "this is a template and not YAML; render it first, for example with helm template";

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
      // An alias may use the same value where a number is wanted.
      if (value.anchor) return undefined;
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

export const isRecord = (value: unknown): value is Record<string, unknown> =>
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

function findNode(document: Document, fits: (node: Node, isKey: boolean) => boolean): Node | undefined {
  let found: Node | undefined;
  visit(document, {
    Node(key, node) {
      if (fits(node, key === "key")) found = node;
      return found && visit.BREAK;
    },
  });
  return found;
}

/** `name: {{ .Values.name }}` is valid YAML: a mapping whose key is a mapping. */
const isCollectionKey = (node: Node, isKey: boolean): boolean => isKey && isCollection(node);

/** Pasted from a web page. It looks like indentation or the space after a colon, and is text. */
const hasHardSpace = (node: Node): boolean =>
  isScalar(node) && node.type === "PLAIN" && /(^|:)\u00A0/.test(node.source ?? "");

// What follows a colon in the parser's messages is quoted from the file, and may be a secret.
const notYaml = (error: unknown): string => `not valid YAML: ${messageOf(error).replace(/: .*/s, "")}`;

function readDocument(
  document: Document.Parsed,
  { file, text, lineAt }: { file: string; text: string; lineAt: (offset?: number) => number },
  { objects, problems }: Manifests,
): void {
  const refuse = (line: number, message: string): void => void problems.push({ file, line, message, text });
  const [error] = document.errors;
  const firstLine = lineAt(document.contents?.range[0] ?? document.range[0]);
  if (/^[^#\n]*?(^|[\s-])\{[{%]/m.test(text) && (error || findNode(document, isCollectionKey)))
    return refuse(error ? lineAt(error.pos[0]) : firstLine, IS_TEMPLATE);
  if (text.includes("\0")) return refuse(firstLine, "YAML allows no NUL character; save the file as UTF-8");
  const spaced = text.includes("\u00A0") && findNode(document, hasHardSpace);
  if (spaced)
    return refuse(lineAt(spaced.range?.[0]), "a no-break space (U+00A0) is not a space in YAML; retype it");
  if (error) return refuse(lineAt(error.pos[0]), notYaml(error));

  const retyped = new WeakSet<object>();
  // kustomize lets its own file leave both out.
  const implied = /^kustomization\.ya?ml$/.test(basename(file)) ? KUSTOMIZATION : undefined;
  try {
    keepTextAsTyped(document, retyped);
    for (const [value, base] of objectsIn(document.toJS({ maxAliasCount: 10_000 }), [])) {
      const at = (path: FieldPath): ReturnType<typeof descend> =>
        descend(document.contents, [...base, ...path]);
      const lineOf = (path: FieldPath = []): number => lineAt((at(path).marker as Node | null)?.range?.[0]);
      const { apiVersion = implied?.apiVersion, kind = implied?.kind, metadata } = value;
      if (typeof kind === "string" && typeof apiVersion === "string") {
        const object = { ...value, apiVersion, kind, metadata: isRecord(metadata) ? metadata : {} };
        objects.push({
          object: object as unknown as FileObject["object"],
          file,
          lineOf,
          unquoted: (path) => retyped.has(at(path).node as object),
        });
      } else if (isRecord(metadata) && (kind ?? apiVersion ?? value.spec) !== undefined) {
        refuse(lineOf(), `${typeof kind === "string" ? "apiVersion" : "kind"} is missing`);
      }
    }
  } catch (failure) {
    refuse(firstLine, notYaml(failure));
  }
}

export function parseManifests(saved: string, file: string): Manifests {
  // Files that were joined each bring their byte order mark, and the parser takes a lone CR for text.
  const content = saved.replace(/^\uFEFF/gm, "").replace(/\r\n?/g, "\n");
  const result: Manifests = { objects: [], problems: [] };
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  // Without prettyErrors a message never quotes the line, which may hold a secret.
  const options = { lineCounter, merge: true, prettyErrors: false, logLevel: "silent" } as const;
  const documents = parseAllDocuments(content, options);
  documents.forEach((document, index) => {
    const text = content.slice(document.range[0], documents[index + 1]?.range[0]);
    readDocument(document, { file, text, lineAt }, result);
  });
  return result;
}
