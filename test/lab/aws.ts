// What AWS would check, worked out apart from the SDK: moto verifies no signature.
import { createHash, createHmac } from "node:crypto";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { scratchFolder } from "./processes.js";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const hmac = (key, text) => createHmac("sha256", key).update(text).digest();
const escape = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** Who signed a request. Throws unless `secret` made the signature. */
export function verifySignature({ method, url, headers, body = "" }, secret) {
  const field = (name) => new RegExp(`${name}=([^,]+)`).exec(headers.authorization)[1];
  const [keyId, ...scope] = field("Credential").split("/");
  const query = [...url.searchParams]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map((pair) => pair.map(escape).join("="));
  const signed = field("SignedHeaders");
  const lines = signed.split(";").map((name) => `${name}:${headers[name]}\n`);
  const canonical = [method, url.pathname, query.join("&"), lines.join(""), signed, sha256(body)].join("\n");
  const date = headers["x-amz-date"];
  const toSign = ["AWS4-HMAC-SHA256", date, scope.join("/"), sha256(canonical)].join("\n");
  if (hmac(scope.reduce(hmac, `AWS4${secret}`), toSign).toString("hex") !== field("Signature")) {
    throw new Error("the signature does not match");
  }
  return { keyId, region: scope[1], service: scope[2] };
}

/** For one test, the process has these variables and nothing of the machine's own AWS identity. */
export function podEnvironment(variables) {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
  const absent = join(scratchFolder("aws"), "absent");
  const isolated = {
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: absent,
    AWS_SHARED_CREDENTIALS_FILE: absent,
  };
  for (const [name, value] of Object.entries({ ...isolated, ...variables })) vi.stubEnv(name, value);
}
