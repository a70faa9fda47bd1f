// Reads the objects in one file's text. A wrong document fails alone.
import { basename } from "node:path";
import { isCollection, type Node } from "yaml";
import { groupOf } from "../resources/kinds.js";
import type { Manifest } from "../resources/object.js";
import type { FieldPath, Problem } from "../../scalers/contract/problem.js";
import { ambiguitiesIn, settleScalars } from "./manifest-scalars.js";
import { descend, findNode } from "./manifest-tree.js";
import {
  claimsToBeOurs,
  isRecord,
  keyInAnyCase,
  objectsIn,
  OUR_API_VERSION,
  withoutNulls,
  wrappedIn,
} from "./manifest-values.js";
import {
  faultIn,
  firstLineOf,
  MAX_ALIASES,
  notYaml,
  parseYaml,
  TOO_LARGE,
  type YamlDocument,
} from "./yaml-text.js";

export interface FileObject {
  object: Manifest & { apiVersion: string; kind: string };
  /** With its nulls, each of which deletes a field if this is a patch. */
  written: Record<string, unknown>;
  file: string;
  /** The file that it was rendered from, such as the one in Helm's `# Source:` comment. */
  source?: string;
  /** The line of a field, or of the nearest enclosing one that exists. */
  lineOf: (path?: FieldPath) => number;
  /** The fields that were written as numbers or booleans, and were read as text. */
  unquoted: (path: FieldPath) => boolean;
  /** The keys and the text that kubectl would read as something else. */
  ambiguities: () => Problem[];
}

export interface FileProblem {
  file: string;
  line?: number;
  source?: string;
  message: string;
  /** The document at fault, which may hold secrets. Absent if the file could not be read at all. */
  text?: string;
  /** It is no mistake: another tool turns it into manifests. */
  needsRendering?: boolean;
}

export interface Manifests {
  objects: FileObject[];
  /** The entries of JSON patches. */
  operations: Pick<FileObject, "file" | "written">[];
  problems: FileProblem[];
}

export const describeProblem = ({ file, line, message }: FileProblem): string =>
  `${file}${line === undefined ? "" : `:${line}`}: ${message}`;

const KUSTOMIZATION = { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization" };
export const KUSTOMIZATION_FILE = /^(kustomization\.ya?ml|Kustomization)$/;

export const isKustomization = ({ apiVersion }: FileObject["object"]): boolean =>
  groupOf(apiVersion) === groupOf(KUSTOMIZATION.apiVersion);

const HELM_SOURCE = /^#? Source: ([^\s:]+\/(?:templates|crds)\/.+)$/m;

const IS_WRAPPED =
  "this object is inside another and is not read; render it first, for example with oc process";
const IS_TEMPLATE = "this is a template and not YAML; render it first, for example with helm template";

/** `name: {{ .Values.name }}` is valid YAML: a mapping whose key is a mapping. */
const isCollectionKey = (node: Node, isKey: boolean): boolean => isKey && isCollection(node);

function describeMissing(value: Record<string, unknown>): string {
  const field =
    typeof value.apiVersion === "string" || typeof value.kind !== "string" ? "kind" : "apiVersion";
  const typed = keyInAnyCase(value, field) ?? field;
  return `${field} is missing${typed === field ? "" : `; write "${typed}" as "${field}"`}`;
}

function readDocument(
  parsed: YamlDocument,
  file: string,
  { objects, operations, problems }: Manifests,
): void {
  const { document, text, lineAt } = parsed;
  const source = HELM_SOURCE.exec(`${document.commentBefore}\n${text.slice(0, 2_000)}`)?.[1];
  const refuse = (line: number, message: string): void =>
    void problems.push({ file, line, source, message, text });
  const skip = (line: number, message: string): void =>
    void problems.push({ file, line, source, message, text, needsRendering: true });
  const [error] = document.errors;
  const firstLine = firstLineOf(parsed);
  if (/^[^#\n]*?(^|[\s-])\{[{%]/m.test(text) && (error || findNode(document, isCollectionKey)))
    return skip(error ? lineAt(error.pos[0]) : firstLine, IS_TEMPLATE);
  const fault = faultIn(parsed);
  if (fault) return refuse(fault.line, fault.message);

  const mayHoldOurs = OUR_API_VERSION.test(text);
  // kustomize lets its own file leave both out.
  const implied = KUSTOMIZATION_FILE.test(basename(file)) ? KUSTOMIZATION : undefined;
  try {
    const keptAsText = settleScalars(document);
    for (const [written, base] of objectsIn(document.toJS({ maxAliasCount: MAX_ALIASES }))) {
      const value = withoutNulls(written);
      const at = (path: FieldPath): ReturnType<typeof descend> =>
        descend(document.contents, [...base, ...path]);
      const lineOf = (path: FieldPath = []): number => lineAt((at(path).marker as Node | null)?.range?.[0]);
      const { apiVersion = implied?.apiVersion, kind = implied?.kind, metadata } = value;
      if (typeof kind === "string" && typeof apiVersion === "string") {
        const object = { ...value, apiVersion, kind, metadata: isRecord(metadata) ? metadata : {} };
        objects.push({
          object: object as unknown as FileObject["object"],
          written,
          file,
          source,
          lineOf,
          unquoted: (path) => keptAsText.has(at(path).node),
          ambiguities: () => ambiguitiesIn(at([]).node, keptAsText),
        });
      } else if (
        claimsToBeOurs(value) ||
        (isRecord(metadata) && (kind ?? apiVersion ?? value.spec) !== undefined)
      ) {
        refuse(lineOf(), describeMissing(value));
      } else if ("op" in value) operations.push({ file, written });
      if (mayHoldOurs) for (const path of wrappedIn(value)) skip(lineOf(path), IS_WRAPPED);
    }
  } catch (failure) {
    refuse(firstLine, notYaml(failure));
  }
}

/** Adds what the text holds to `result`. */
export function parseManifests(
  saved: string,
  file: string,
  result: Manifests = { objects: [], operations: [], problems: [] },
): Manifests {
  const documents = parseYaml(saved);
  if (!documents) result.problems.push({ file, message: TOO_LARGE });
  for (const parsed of documents ?? []) readDocument(parsed, file, result);
  return result;
}
