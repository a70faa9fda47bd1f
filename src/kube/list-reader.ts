// Parses a list as it arrives. One page of large objects can be hundreds of MiB, and must never be held whole.
import type { Readable } from "node:stream";
import { JSONParser } from "@streamparser/json";
import { endOfTurn } from "../base/clock.js";

export interface ListPage<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

// The parser drops U+FEFF from strings. A Job template that holds one would then hash differently after a restart,
// and its running Jobs would be replaced. So it passes through the parser under an escape.
const escaped = (text: string): string =>
  text.replaceAll("\uFFFF", "\uFFFF0").replaceAll("\uFEFF", "\uFFFF1");
const unescaped = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value).replaceAll("\uFFFF1", "\uFEFF").replaceAll("\uFFFF0", "\uFFFF"));

/**
 * Yields the page in parts, each with the objects that one chunk completed. Custom resources' lists end with their
 * `metadata`, so only the last part is sure to have it.
 */
export async function* readList<T>(body: Readable): AsyncGenerator<ListPage<T>> {
  const parser = new JSONParser({ paths: ["$.items.*", "$.metadata"], keepStack: false });
  const items: T[] = [];
  let metadata = { resourceVersion: "" };
  let isMalformed = false;
  let hasEscapes = false;
  parser.onValue = ({ key, value }) => {
    if (key === "metadata") metadata = value as typeof metadata;
    else items.push((hasEscapes ? unescaped(value) : value) as T);
  };
  parser.onError = () => (isMalformed = true);
  for await (const chunk of body.setEncoding("utf8") as AsyncIterable<string>) {
    const text = escaped(chunk);
    hasEscapes ||= text.length > chunk.length;
    parser.write(text);
    if (isMalformed) break;
    if (items.length > 0) yield { items: items.splice(0), metadata };
    // Node would otherwise read megabytes from each open list before it serves anything else.
    await endOfTurn();
  }
  if (isMalformed || !parser.isEnded) throw new SyntaxError("the list is not whole");
  yield { items, metadata };
}
