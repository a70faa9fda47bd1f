// The webhook's door. kube-apiserver sends a webhook no credentials, so it is known by the path that it calls.
import { timingSafeEqual } from "node:crypto";
import express, { type Request, type RequestHandler, type Response } from "express";
import { jsonOrNothing } from "../../../scalers/kit/oauth.js";
import { PLAIN_JSON, send } from "../content.js";
import { StatusError } from "../status.js";
import type { Validator, ValidatorOptions } from "./validator.js";

export interface WebhookOptions extends ValidatorOptions {
  /** The paths in the ValidatingWebhookConfiguration, which only kube-apiserver and administrators can read. */
  paths(): readonly string[];
}

// An update holds the object twice, and kube-apiserver takes none above 3 MiB.
const MAX_BODY_MIB = 7;
/** Whose object it is shows only once the body has been read, so large bodies share a few places. */
const LARGE_BODY_BYTES = 256 * 1024;
export const MAX_LARGE_BODIES = 2;
const readBytes = express.raw({ type: PLAIN_JSON, limit: MAX_BODY_MIB * 2 ** 20, inflate: false });

function isSame(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

const bodyOf = (request: Request, response: Response): Promise<unknown> =>
  new Promise((resolve, reject) =>
    readBytes(request, response, (error?: { status?: number }) => {
      if (!error) resolve(jsonOrNothing(String(request.body)));
      else if (error.status === 413)
        reject(new StatusError(413, `the body is larger than the limit of ${MAX_BODY_MIB} MiB`));
      else reject(new StatusError(400, "the body cannot be read"));
    }),
  );

export function webhookHandler(options: WebhookOptions): RequestHandler {
  let validator: Promise<Validator> | undefined;
  let largeBodies = 0;
  return async (request, response) => {
    // Before the body is read: a stranger costs nothing, and learns nothing about any namespace.
    if (!options.paths().some((path) => isSame(request.path, path)))
      throw new StatusError(403, "this is not the path in the ValidatingWebhookConfiguration");
    const isLarge = Number(request.headers["content-length"] ?? Infinity) > LARGE_BODY_BYTES;
    // kube-apiserver then admits the object unchecked.
    if (isLarge && largeBodies >= MAX_LARGE_BODIES)
      throw new StatusError(503, `${MAX_LARGE_BODIES} large objects are being reviewed already`);
    if (isLarge) largeBodies++;
    try {
      const body = await bodyOf(request, response);
      validator ??= import("./validator.js").then((module) => new module.Validator(options));
      send(response, 200, JSON.stringify(await (await validator).answer(body)));
    } finally {
      if (isLarge) largeBodies--;
    }
  };
}
