// Parses YAML as people save it, within limits, and says what is wrong with a document that cannot be used.
import { type Document, isAlias, isScalar, LineCounter, type Node, parseAllDocuments } from "yaml";
import { messageOf } from "../../scalers/contract/index.js";
import { findNode, repeatedKey } from "./manifest-tree.js";

export interface YamlDocument {
  document: Document.Parsed;
  text: string;
  /** The line of the file that has the character at `offset`. */
  lineAt: (offset?: number) => number;
}

/** The parser takes about 2 KB for each line or list entry, so a document is measured before it is parsed. */
const MAX_ENTRIES = 200_000;
const ENTRY = /\n(?! *- )|[,[{](?!\n)|[-?] /g;
/** The parser finds each alias by a search through the others. */
export const MAX_ALIASES = 10_000;

function hasTooManyEntries(document: string): boolean {
  const entries = document.matchAll(ENTRY);
  for (let count = 0; count <= MAX_ENTRIES; count++) if (entries.next().done) return false;
  return true;
}

/** Pasted from a web page. It looks like indentation or the space after a colon, and is text. */
const hasHardSpace = (node: Node): boolean =>
  isScalar(node) && node.type === "PLAIN" && /(^|:)\u00A0/.test(node.source ?? "");

/** Bytes in another encoding are read as U+FFFD. That does no harm in a comment, but would change a name or a password. */
const isGarbled = (node: Node): boolean => isScalar(node) && String(node.value).includes("\uFFFD");

// What follows a colon in the parser's messages is quoted from the file, and may be a secret.
export const notYaml = (error: unknown): string => `not valid YAML: ${messageOf(error).replace(/: .*/s, "")}`;

export const firstLineOf = ({ document, lineAt }: YamlDocument): number =>
  lineAt(document.contents?.range[0] ?? document.range[0]);

export function faultIn(parsed: YamlDocument): { line: number; message: string } | undefined {
  const { document, text, lineAt } = parsed;
  const fault = (message: string, offset?: number): { line: number; message: string } => ({
    line: offset === undefined ? firstLineOf(parsed) : lineAt(offset),
    message,
  });
  if (text.includes("\0")) return fault("YAML allows no NUL character; save the file as UTF-8");
  const garbled = text.includes("\uFFFD") && findNode(document, isGarbled);
  if (garbled) return fault("a character here is not UTF-8; save the file as UTF-8", garbled.range?.[0]);
  const spaced = text.includes("\u00A0") && findNode(document, hasHardSpace);
  if (spaced) return fault("a no-break space (U+00A0) is not a space in YAML; retype it", spaced.range?.[0]);
  const [error] = document.errors;
  if (error) return fault(notYaml(error), error.pos[0]);
  const repeated = repeatedKey(findNode(document, (node) => repeatedKey(node) !== undefined));
  if (repeated) return fault(notYaml("Map keys must be unique"), repeated.range?.[0]);
  let aliases = 0;
  if (findNode(document, (node) => (isAlias(node) || Boolean(node.anchor)) && ++aliases > MAX_ALIASES))
    return fault(`this document has more than the limit of ${MAX_ALIASES} anchors and aliases`);
  return undefined;
}

export const TOO_LARGE = `a document has more than the limit of ${MAX_ENTRIES} lines and list entries; split it with ---`;

/** `undefined` if a document is too large to parse. */
export function parseYaml(saved: string): YamlDocument[] | undefined {
  // Files that were joined each bring their byte order mark, and the parser takes a lone CR for text.
  const content = saved.replace(/^\uFEFF/gm, "").replace(/\r\n?/g, "\n");
  if (content.split(/^---(?=\s)/m).some(hasTooManyEntries)) return undefined;
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  // Without prettyErrors a message never quotes the line, which may hold a secret.
  const documents = parseAllDocuments(content, {
    lineCounter,
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: "silent",
  });
  return documents.map((document, index) => ({
    document,
    text: content.slice(document.range[0], documents[index + 1]?.range[0]),
    lineAt,
  }));
}
