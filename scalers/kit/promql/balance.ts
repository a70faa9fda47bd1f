// The one mistake that is a mistake in every dialect. The rest is left to the server, which may know more than PromQL.
const STRING_OR_COMMENT = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#[^\n]*/;
const TOKEN = new RegExp(`${STRING_OR_COMMENT.source}|[()[\\]{}"'\`]`, "gs");
const CLOSERS: Record<string, string> = { "(": ")", "[": "]", "{": "}" };

/** Completes "the query has …", if its brackets or quotes do not pair up. */
export function imbalanceOf(query: string): string | undefined {
  const open: RegExpExecArray[] = [];
  const describe = ({ 0: token, index }: RegExpExecArray): string =>
    `an unmatched ${token} at character ${index + 1}`;
  for (const match of query.matchAll(TOKEN)) {
    const [token] = match;
    if (token.length > 1 || token === "#") continue;
    if (token in CLOSERS) open.push(match);
    else if (token !== CLOSERS[open.pop()?.[0] ?? ""]) return describe(match);
  }
  const unclosed = open.at(-1);
  return unclosed && describe(unclosed);
}
