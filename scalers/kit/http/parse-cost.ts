// A parse cannot be cut short, so the memory and the time that it will take are estimated from the text first.
import { MetricError } from "../../contract/index.js";

/** What a parser makes of `{}` or `<a/>`. On Node 20, 8 MiB of `{},` took 250 MiB, and of nested `[` 400 MiB. */
const BYTES_PER_NODE = 96;

/** In steps of one JSON object each. This many hold the thread for about a tenth of a second. */
const MOST_STEPS = 500_000;
/** V8 puts each different key and short string in a table. */
const STEPS_PER_NEW_NAME = 6;
const LONGEST_SHORT_STRING = 10;
const STEPS_PER_COMMA = 0.2;
const STEPS_PER_FRACTION = 0.2;
/** An attribute costs as much as a tag. */
const STEPS_PER_XML_TAG = 4;
const XML_BYTES_PER_STEP = 3;

const [QUOTE, BACKSLASH, COLON, BRACE, BRACKET, COMMA, DOT, ANGLE, EQUALS] = Buffer.from('"\\:{[,.<=');

interface Cost {
  bytes: number;
  steps: number;
}

function costOfJson(body: string): Cost {
  // By hash, which misses a few.
  const isKnown = new Uint8Array(2 ** 20);
  let [nodes, names, steps] = [0, 0, 0];
  for (let at = 0; at < body.length; at++) {
    if (body.charCodeAt(at) === BRACE || body.charCodeAt(at) === BRACKET) nodes++;
    else if (body.charCodeAt(at) === COMMA) steps += STEPS_PER_COMMA;
    else if (body.charCodeAt(at) === DOT) steps += STEPS_PER_FRACTION;
    if (body.charCodeAt(at) !== QUOTE) continue;
    const from = at + 1;
    for (at = from; at < body.length && body.charCodeAt(at) !== QUOTE; at++)
      if (body.charCodeAt(at) === BACKSLASH) at++;
    let next = at + 1;
    while (body.charCodeAt(next) <= 32) next++;
    if (at - from > LONGEST_SHORT_STRING && body.charCodeAt(next) !== COLON) continue;
    let hash = 0;
    for (let index = from; index < at; index++) hash = Math.imul(hash ^ body.charCodeAt(index), 0x9e3779b1);
    if (!isKnown[hash >>> 12]) names++;
    isKnown[hash >>> 12] = 1;
  }
  return { bytes: (nodes + names) * BYTES_PER_NODE, steps: steps + nodes + names * STEPS_PER_NEW_NAME };
}

function costOfXml(body: string): Cost {
  let tags = 0;
  for (let at = 0; at < body.length; at++)
    if (body.charCodeAt(at) === ANGLE || body.charCodeAt(at) === EQUALS) tags++;
  return { bytes: tags * BYTES_PER_NODE, steps: tags * STEPS_PER_XML_TAG + body.length / XML_BYTES_PER_STEP };
}

/** Calls `charge` with the memory that the parsed answer will take, and throws if parsing would take too long. */
export function requireRoomToParse(body: string, charge: (bytes: number) => void): void {
  const first = body.trimStart().charCodeAt(0);
  if (first !== BRACE && first !== BRACKET && first !== ANGLE) return;
  const { bytes, steps } = first === ANGLE ? costOfXml(body) : costOfJson(body);
  charge(bytes);
  if (steps <= MOST_STEPS) return;
  throw new MetricError(
    "RESOURCE_EXHAUSTED",
    "the answer has too many parts to parse without holding up every other read; ask for less",
  );
}
