// What a metric's URL asks for. One parse serves authorization, the lookup and forwarding.
import { LRUCache } from "lru-cache";
import type { GetCustomMetricRequest, GetMetricRequest } from "../readings/service.js";
import { NAMESPACE } from "../resources/kinds.js";
import { EXTERNAL_API, METRICS_APIS, type MetricsApi } from "../resources/metrics-apis.js";
import { MAX_METRIC_NAME_LENGTH, NOT_A_PATH_SEGMENT } from "../resources/names.js";
import { parseSelector } from "../resources/selector.js";
import { StatusError } from "./status.js";

/** What the caller needs permission for, as in a SubjectAccessReview. */
export interface ResourceAttributes {
  verb: string;
  group: string;
  version: string;
  namespace: string;
  resource: string;
  name?: string;
  subresource?: string;
}

export type Query = { api: MetricsApi; attributes: ResourceAttributes } & (
  | { external: GetMetricRequest; custom?: undefined }
  | { custom: GetCustomMetricRequest; external?: undefined }
);

const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const LONGEST_CACHED_URL = 512;

/** The API that has metrics under this URL. Its own root is discovery. */
export const apiOf = (url: string): MetricsApi | undefined =>
  METRICS_APIS.find(
    ({ root }) => url[root.length] === "/" && (url[root.length + 1] ?? "?") !== "?" && url.startsWith(root),
  );

export function noSuchPath(api = EXTERNAL_API): StatusError {
  const rest = api === EXTERNAL_API ? "NAME" : "RESOURCE/OBJECT/NAME";
  return new StatusError(404, `no such path; a metric is at ${api.root}/namespaces/NAMESPACE/${rest}`);
}

function decodeName(segment: string, what = "metric name"): string {
  let name: string;
  try {
    name = decodeURIComponent(segment);
  } catch {
    throw new StatusError(400, `the ${what} has a malformed percent-escape`);
  }
  if (name.length > MAX_METRIC_NAME_LENGTH)
    throw new StatusError(
      400,
      `the ${what} is longer than the limit of ${MAX_METRIC_NAME_LENGTH} characters`,
    );
  // It must still be one segment when it is forwarded.
  if (NOT_A_PATH_SEGMENT.test(name))
    throw new StatusError(400, `a ${what} cannot be '.' or '..', or hold '/', '%' or a control character`);
  return name;
}

function externalQuery(namespace: string, path: string[], parameters: URLSearchParams): Query {
  const [segment, ...more] = path;
  if (!namespace || !segment || more.length > 0) throw noSuchPath();
  const { group, version } = EXTERNAL_API;
  const name = decodeName(segment);
  return {
    api: EXTERNAL_API,
    // The path names a collection, so the verb is `list`, although discovery says `get`.
    attributes: { verb: "list", group, version, namespace, resource: name },
    external: { namespace, name, selector: parseSelector(parameters.get("labelSelector") ?? "") },
  };
}

function customQuery(api: MetricsApi, namespace: string, path: string[], parameters: URLSearchParams): Query {
  const isOfNamespace = namespace !== "" && path.length === 2 && path[0] === "metrics";
  if (path.length !== 3 && !isOfNamespace) throw noSuchPath(api);
  const name = decodeName(path.at(-1) ?? "");
  const resource = decodeName(path[0] ?? "", "resource");
  const objectName = decodeName(path[1] ?? "", "name");
  const { group, version } = api;
  const subresource = isOfNamespace ? undefined : name;
  const described = isOfNamespace
    ? { namespace: "", resource: NAMESPACE.plural, objectName: namespace }
    : { namespace, resource, objectName };
  return {
    api,
    attributes: { verb: "get", group, version, namespace, resource, name: objectName, subresource },
    custom: {
      ...described,
      name,
      selector: parseSelector(parameters.get("metricLabelSelector") ?? ""),
      objectSelector: parseSelector(parameters.get("labelSelector") ?? ""),
    },
  };
}

export function parseQuery(api: MetricsApi, url: string): Query {
  const [, pathname = "", search] = /^\/([^?]*?)\/?(\?.*)?$/.exec(url.slice(api.root.length)) ?? [];
  const segments = pathname.split("/");
  if (segments.includes("")) throw noSuchPath(api);
  // In the custom API, `namespaces/NAME/METRIC` describes a namespace, as it would any cluster-scoped object.
  const isInNamespace = segments[0] === NAMESPACE.plural && segments.length > (api === EXTERNAL_API ? 2 : 3);
  const namespace = isInNamespace ? (segments.splice(0, 2)[1] ?? "") : "";
  if (isInNamespace && !NAMESPACE_NAME.test(namespace))
    throw new StatusError(400, "a namespace is up to 63 lower-case letters, digits and '-'");
  const parameters = new URLSearchParams(search);
  if (!/^(0|false)$/i.test(parameters.get("watch") ?? "0"))
    throw new StatusError(405, "metrics cannot be watched");
  return api === EXTERNAL_API
    ? externalQuery(namespace, segments, parameters)
    : customQuery(api, namespace, segments, parameters);
}

/** An HPA sends the same URL for as long as it exists, so the parses are remembered. */
export class QueryParser {
  readonly #parsed = new LRUCache<string, Query>({ max: 1_024 });

  /** Throws a StatusError or INVALID_ARGUMENT. */
  parse(api: MetricsApi, url: string): Query {
    let query = this.#parsed.get(url);
    if (!query) {
      query = parseQuery(api, url);
      if (url.length <= LONGEST_CACHED_URL) this.#parsed.set(url, query);
    }
    return query;
  }
}
