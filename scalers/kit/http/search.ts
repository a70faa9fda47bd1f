// The search API that Elasticsearch and OpenSearch have in common.
import { unescape } from "node:querystring";
import { z } from "zod";
import {
  conflictingParameters,
  decimal,
  type Declaration,
  flag,
  httpUrl,
  invalidParameter,
  type Measurement,
  MetricError,
  misconfigured,
  missingParameter,
  parsed,
  type ReadContext,
  text,
  toMetricValue,
  type TriggerContext,
  type Values,
} from "../../contract/index.js";
import { Turn } from "../in-turns.js";
import { jsonOrNothing } from "../oauth.js";
import { follow } from "../values/follow-path.js";
import { parseJsonPath, type Step } from "../values/json-path.js";
import { parseJson, statusError } from "./answers.js";
import type { HttpApi } from "./api.js";
import type { ApiResponse } from "./connection.js";
import { type ApiRequest, urlOf, urlPath } from "./request.js";

const from = ["auth", "metadata"] as const;

const items = (value: string): string[] => value.split(";").flatMap((item) => item.trim() || []);

const templateParameters = parsed("pairs such as a:1;b:2", (value) => {
  const found = items(value).map((item) => /^([^:]+):(.*)$/s.exec(item));
  if (!found.every((pair) => pair !== null)) return undefined;
  return Object.fromEntries(found.map(([, name = "", text = ""]) => [name.trim(), text.trim()]));
});

export const searchParameters = {
  unsafeSsl: { schema: flag().default(false), doc: "Do not verify the server." },
  index: { schema: parsed("names separated by ;", items), from, doc: "The indices to search." },
  query: { schema: text().optional(), from, doc: "The body of a search, in JSON." },
  searchTemplateName: { schema: text().optional(), from, doc: "A stored template, in place of `query`." },
  parameters: { schema: templateParameters.optional(), doc: "The template's parameters." },
  valueLocation: {
    schema: text().refine((path) => path.length <= 1_024, "must be at most 1024 characters"),
    from,
    doc: "A GJSON path to the number in the answer.",
  },
  targetValue: { schema: decimal().optional(), from, role: "target", doc: "The target value." },
  activationTargetValue: {
    schema: decimal().default(0),
    role: "activation",
    doc: "Active above this value.",
  },
  ignoreNullValues: {
    schema: flag().default(false),
    doc: "Read a null, a missing value, or a pattern that matches no index as 0.",
  },
} as const satisfies Declaration;

export function searchMetricName(
  type: string,
  { searchTemplateName, query }: Partial<Values<typeof searchParameters>>,
): string | undefined {
  if (searchTemplateName !== undefined) return `${type}-${searchTemplateName}`;
  return query === undefined ? undefined : `${type}-query`;
}

export interface Search {
  nodes: string[];
  request: ApiRequest;
  location: { written: string; path: Step[] };
  ignoreNullValues: boolean;
}

export function nodesAt(addresses: readonly string[], trigger: TriggerContext): [URL, ...URL[]] {
  const nodes = addresses.map((address) => {
    const url = httpUrl().safeParse(address).data;
    if (url === undefined)
      throw invalidParameter("addresses", "each of addresses must be an http:// or https:// URL");
    return new URL(url);
  });
  const [first, ...others] = nodes;
  if (!first) throw invalidParameter("addresses", "addresses names no node");
  if (nodes.some(({ protocol }) => protocol !== first.protocol))
    throw invalidParameter("addresses", "addresses must be all http:// or all https://");
  for (const { hostname } of nodes) trigger.requireHost(hostname);
  return [first, ...others];
}

export function searchOf(values: Values<typeof searchParameters>, nodes: readonly URL[]): Search {
  const { query, searchTemplateName: id } = values;
  if (query && id)
    throw conflictingParameters(["query", "searchTemplateName"], "set query or searchTemplateName, not both");
  if (!query && !id)
    throw missingParameter(["query", "searchTemplateName"], "set query or searchTemplateName");
  if (query && !(jsonOrNothing(query) instanceof Object))
    throw invalidParameter("query", "query must be JSON");
  if (values.index.length === 0) throw invalidParameter("index", "index names no index");
  // KEDA puts a name in the path as it is written, so its users write date math such as <logs-{now/d}> escaped.
  const indices = values.index
    .flatMap((names) => unescape(names).split(","))
    .map((name) => urlPath`${name.trim()}`);
  return {
    nodes: nodes.map(({ origin, pathname }) => origin + pathname),
    request: {
      path: `/${indices.join()}/_search${id ? "/template" : ""}`,
      headers: { "content-type": "application/json" },
      // As written, since parsing would round a large ID.
      body: query ?? JSON.stringify({ id, params: values.parameters }),
    },
    location: { written: values.valueLocation, path: parseJsonPath(values.valueLocation).path },
    ignoreNullValues: values.ignoreNullValues,
  };
}

const completeness = z.object({
  timed_out: z.boolean(),
  _shards: z.object({ total: z.number(), successful: z.number(), failed: z.number() }),
  terminated_early: z.boolean().optional(),
  hits: z.object({ total: z.object({ relation: z.string() }).optional().catch(undefined) }).optional(),
  _clusters: z.object({ total: z.number(), successful: z.number() }).optional(),
});

const REMEDIES: Record<number, string> = {
  400: "check query, or the template and its parameters",
  403: "the user needs the read privilege on the index",
  404: "check index and searchTemplateName",
};

/** Starts with the node that last answered, and moves on from one that fails or hangs. */
async function askAnyNode(
  api: HttpApi,
  nodes: readonly string[],
  request: ApiRequest,
  context: ReadContext,
): Promise<ApiResponse> {
  const turn = context.remember("node", () => ({ index: 0 }));
  for (let left = nodes.length - 1; ; left--) {
    try {
      const url = urlOf(new URL(nodes[turn.index] ?? ""), request);
      const response = await api.connection.send(url, request, context);
      if (response.status === 200) return response;
      throw statusError(url, response.status, REMEDIES[response.status], response.headers);
    } catch (error) {
      if (error instanceof MetricError && (error.code !== "UNAVAILABLE" || error.retryAfterMs)) throw error;
      turn.index = (turn.index + 1) % nodes.length;
      if (left === 0 || context.signal.aborted) throw error;
    }
  }
}

export async function readSearch(
  api: HttpApi,
  { nodes, request, location, ignoreNullValues }: Search,
  context: ReadContext,
): Promise<Measurement | number> {
  const { url, body } = await askAnyNode(api, nodes, request, context);
  const turn = new Turn(context.account);
  const answer = parseJson(url, body);
  // Following the path can take as long as the parse did.
  if (turn.isOver) await turn.next();
  const { timed_out, _shards, _clusters, terminated_early, hits } = api.check(completeness, answer);
  // A shard that is not assigned to any node has not failed. It is only missing from those that succeeded.
  const isShort = [_shards, _clusters].some((asked) => asked && asked.successful < asked.total);
  if (timed_out || _shards.failed > 0 || isShort) {
    const cause = timed_out ? "the search timed out" : "some shards did not answer";
    throw new MetricError("UNAVAILABLE", `${cause}, so the result is partial; check the cluster's health`);
  }
  const found = _shards.total > 0 ? follow(location.path, answer) : undefined;
  if (found !== undefined && found !== null) {
    const value = toMetricValue(found, `the value at ${location.written}`);
    const stoppedCounting = hits?.total?.relation === "gte" && location.written.startsWith("hits.total");
    // OpenSearch also says so of a whole count with `size: 0`, when it searches segments side by side.
    const wasStopped = terminated_early && request.body?.includes("terminate_after");
    return stoppedCounting || wasStopped ? { samples: [{ value }], lowerBound: true } : value;
  }
  if (ignoreNullValues) return { samples: [{ value: 0 }], noData: true };
  const cause =
    _shards.total > 0 ? `the answer has no value at ${location.written}` : "index matches no index";
  throw misconfigured(`${cause}; correct it, or set ignoreNullValues to read this as 0`);
}
