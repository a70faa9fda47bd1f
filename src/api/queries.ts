// What a metric's URL asks for. One parse serves authorization, the lookup and forwarding.
import { LRUCache } from "lru-cache";
import type { GetMetricRequest } from "../readings/service.js";
import { METRICS_GROUP_VERSION } from "../resources/kinds.js";
import { parseSelector } from "../resources/selector.js";
import { StatusError } from "./status.js";

export const NAMESPACES_PATH = `/apis/${METRICS_GROUP_VERSION}/namespaces/`;

const NAMESPACE = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const MAX_NAME_LENGTH = 1_024;
const LONGEST_CACHED_URL = 512;

export const noSuchPath = (): StatusError =>
  new StatusError(404, `no such path; a metric is at ${NAMESPACES_PATH}NAMESPACE/NAME`);

function decodeName(segment: string): string {
  let name: string;
  try {
    name = decodeURIComponent(segment);
  } catch {
    throw new StatusError(400, "the metric name has a malformed percent-escape");
  }
  if (name.length > MAX_NAME_LENGTH) {
    throw new StatusError(400, `the metric name is longer than the limit of ${MAX_NAME_LENGTH} characters`);
  }
  // It must still be one segment when it is forwarded.
  if (/^\.\.?$|[/%\p{Cc}]/u.test(name)) {
    throw new StatusError(
      400,
      "a metric name cannot be '.' or '..', or hold '/', '%' or a control character",
    );
  }
  return name;
}

function parseQuery(url: string): GetMetricRequest {
  const [, namespace, name, search] =
    /^([^/?]+)\/([^/?]+)\/?(\?.*)?$/.exec(url.slice(NAMESPACES_PATH.length)) ?? [];
  if (!namespace || !name) throw noSuchPath();
  if (!NAMESPACE.test(namespace)) {
    throw new StatusError(400, "a namespace is up to 63 lower-case letters, digits and '-'");
  }
  const parameters = new URLSearchParams(search);
  if (!/^(0|false)$/i.test(parameters.get("watch") ?? "0")) {
    throw new StatusError(405, "metrics cannot be watched");
  }
  return {
    namespace,
    name: decodeName(name),
    selector: parseSelector(parameters.get("labelSelector") ?? ""),
  };
}

/** An HPA sends the same URL for as long as it exists, so the parses are remembered. */
export class QueryParser {
  readonly #parsed = new LRUCache<string, GetMetricRequest>({ max: 1_024 });

  /** `url` begins with `NAMESPACES_PATH`. Throws a StatusError or INVALID_ARGUMENT. */
  parse(url: string): GetMetricRequest {
    let query = this.#parsed.get(url);
    if (!query) {
      query = parseQuery(url);
      if (url.length <= LONGEST_CACHED_URL) this.#parsed.set(url, query);
    }
    return query;
  }
}
