import type { CST } from "yaml";
import { type Account, MetricError } from "../../contract/index.js";
import { Turn } from "../in-turns.js";

// Parsing YAML is far slower than JSON, and blocks every other read meanwhile.
const MAX_YAML_BYTES = 64 * 1024;
/** From here on it takes milliseconds. */
const LARGE_CHARACTERS = 2 * 1024;

/** `undefined` if it is not YAML: the parser's own message quotes the text. `origin` completes "the YAML from …". */
export async function parseYaml(text: string, origin: string, account?: Account): Promise<unknown> {
  if (Buffer.byteLength(text) > MAX_YAML_BYTES) {
    throw new MetricError(
      "RESOURCE_EXHAUSTED",
      `the YAML from ${origin} is larger than the limit of ${MAX_YAML_BYTES / 1024} KiB; serve JSON`,
    );
  }
  const { Composer, Lexer, Parser } = await import("./yaml-library.js");
  const turn = new Turn(account);
  if (text.length > LARGE_CHARACTERS) await turn.next();
  // The steps of the library's `parse`, which would take up to 200 ms in one go.
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  try {
    for (const lexeme of new Lexer().lex(text)) {
      if (turn.isOver) await turn.next();
      tokens.push(...parser.next(lexeme));
    }
    // Checking for repeated keys takes quadratic time.
    const composer = new Composer({ logLevel: "error", merge: true, uniqueKeys: false });
    const [document, another] = composer.compose([...tokens, ...parser.end()], true, text.length);
    return another || document?.errors.length ? undefined : document?.toJS();
  } catch (error) {
    // From the wait for a turn.
    if (error instanceof MetricError) throw error;
    return undefined;
  }
}
