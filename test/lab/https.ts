import https from "node:https";
import { text } from "node:stream/consumers";

/** Resolves once the headers have come. `options` are those of `https.request`, plus `body` and `timeoutMs`. */
export function open(url, { body, timeoutMs = 30_000, ...options }) {
  return new Promise((resolve, reject) => {
    const request = https.request(url, { timeout: timeoutMs, ...options }, resolve);
    request.on("error", reject).on("timeout", () => request.destroy(new Error(`no answer from ${url}`)));
    request.end(typeof body === "object" ? JSON.stringify(body) : body);
  });
}

/** `{ status, headers, body }`, with a JSON body parsed. No status is an error. */
export async function send(url, options) {
  const response = await open(url, options);
  const { statusCode: status, headers } = response;
  const body = await text(response);
  return { status, headers, body: headers["content-type"]?.includes("json") ? JSON.parse(body) : body };
}

export function metricPath(namespace, name, selector) {
  const query = selector ? `?${new URLSearchParams({ labelSelector: selector })}` : "";
  return `/apis/external.metrics.k8s.io/v1beta1/namespaces/${namespace}/${name}${query}`;
}

/** Adds `value`: the sum that an HPA would see, or `undefined` after an error. */
export function withValue(answer) {
  const number = ({ value }) => (value.endsWith("m") ? Number(value.slice(0, -1)) / 1000 : Number(value));
  return { ...answer, value: answer.body.items?.reduce((sum, item) => sum + number(item), 0) };
}
