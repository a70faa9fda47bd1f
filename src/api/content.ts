// Content negotiation, and the one place where answers are written.
import { Readable } from "node:stream";
import type { Request, Response } from "express";
import { StatusError } from "./status.js";

export const PLAIN_JSON = "application/json";
const JSON_RANGES = [PLAIN_JSON, "application/*", "*/*"];

/** Kubernetes names another shape of an object in parameters: `application/json;g=GROUP;v=VERSION;as=KIND`. */
export const jsonAs = (group: string, version: string, kind: string): string =>
  `${PLAIN_JSON};g=${group};v=${version};as=${kind}`;

function mediaTypeOf(range: string): string | undefined {
  const [type = "", ...pairs] = range.split(";").map((part) => part.trim());
  if (!JSON_RANGES.includes(type.toLowerCase())) return undefined;
  const parameter = (name: string): string =>
    pairs.find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1) ?? "";
  if (parseFloat(parameter("q")) === 0) return undefined;
  return parameter("as") ? jsonAs(parameter("g"), parameter("v"), parameter("as")) : PLAIN_JSON;
}

/** The first of the caller's ranges that is on offer. Throws 406. */
export function negotiate({ headers }: Request, offered: readonly string[] = [PLAIN_JSON]): string {
  if (!headers.accept) return PLAIN_JSON;
  for (const range of headers.accept.split(",")) {
    const type = mediaTypeOf(range);
    if (type && offered.includes(type)) return type;
  }
  throw new StatusError(406, `only ${PLAIN_JSON} is served`);
}

/** `response.json` would add a charset to the type and hash the body for an ETag. */
/** A TLS socket makes two copies of all that it is given, and malloc keeps their memory, so it gets a piece at a time. */
const PIECE_LENGTH = 64 * 1024;

function* piecesOf(text: string): Generator<string> {
  for (let from = 0, to; from < text.length; from = to) {
    to = from + PIECE_LENGTH;
    // A character beyond U+FFFF takes two places, and must not be cut in half.
    if ((text.codePointAt(to - 1) ?? 0) > 0xffff) to++;
    yield text.slice(from, to);
  }
}

export function send(response: Response, code: number, json: string, type = PLAIN_JSON): void {
  // Decided as late as this, so that a request that began before the drain also ends its connection.
  if (response.app.locals.draining) response.setHeader("Connection", "close");
  response.writeHead(code, { "Content-Type": type, "Content-Length": Buffer.byteLength(json) });
  if (json.length <= PIECE_LENGTH) response.end(json);
  else Readable.from(piecesOf(json)).pipe(response);
}
