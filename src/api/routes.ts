import { isIP } from "node:net";
import express, { type Express, type NextFunction, type Request, type Response } from "express";
import { Counter, Histogram } from "prom-client";
import { MetricError } from "../../scalers/contract/index.js";
import type { GetMetricRequest, MetricsService } from "../readings/service.js";
import { METRICS_GROUP, METRICS_GROUP_VERSION } from "../resources/kinds.js";
import { parseSelector } from "../resources/selector.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Access } from "./access.js";
import { negotiate, PLAIN_JSON, send } from "./content.js";
import {
  AGGREGATED_VERSIONS,
  aggregatedDiscovery,
  API_GROUP,
  API_GROUP_LIST,
  resourceList,
} from "./discovery.js";
import { type Forwarder, HOP_HEADER } from "./forward.js";
import { OPENAPI_V2, OPENAPI_V3, OPENAPI_V3_INDEX, OPENAPI_V3_PATH } from "./openapi.js";
import { StatusError, statusOf } from "./status.js";
import { toValueList } from "./value-list.js";

export interface ApiOptions {
  service: MetricsService;
  telemetry: Telemetry;
  /** Without it the server speaks plain HTTP and answers anyone. */
  access?: Access;
  forwarder?: Forwarder;
}

type MetricRequest = Request<{ namespace: string; name: string }>;

const NAMESPACES = `/apis/${METRICS_GROUP_VERSION}/namespaces`;
const NAMESPACE = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const MAX_NAME_LENGTH = 1_024;
// kube-apiserver gives up at 60 s, with a message that names no cause.
const CALL_OPTIONS = { deadlineMs: 55_000 };

export function createApp(options: ApiOptions): Express {
  const app = express().disable("x-powered-by").enable("case sensitive routing");
  if (!options.access) app.use(refuseRebinding);
  app.get(`${NAMESPACES}/:namespace/:name`, metricHandler(options));
  addDocuments(app, options);
  app.use((request) => {
    if (request.method === "GET" || request.method === "HEAD") {
      throw new StatusError(404, `no such path; a metric is at ${NAMESPACES}/NAMESPACE/NAME`);
    }
    throw new StatusError(405, "this API is read-only; use GET");
  });
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- express knows an error handler by its arity
  app.use((error: unknown, _request: Request, response: Response, _next: NextFunction) =>
    sendError(response, error, options.telemetry),
  );
  return app;
}

function sendError(response: Response, error: unknown, { log }: Telemetry): void {
  let status = statusOf(error);
  if (!status) {
    log.error({ cause: error instanceof Error ? error.stack : String(error) }, "a request failed on a bug");
    status = new StatusError(500, "internal error; see Plimsoll's log");
  }
  if (status.code === 405) response.setHeader("Allow", "GET, HEAD");
  send(response, status.code, status);
}

/** A web page can point its own host name at 127.0.0.1, and so read a server that asks for no credentials. */
function refuseRebinding(
  { app, hostname = "localhost" }: Request,
  _response: Response,
  next: NextFunction,
): void {
  if (
    app.locals.loopbackOnly &&
    !/(^|\.)localhost$/i.test(hostname) &&
    !isIP(hostname.replace(/[[\]]/g, ""))
  ) {
    throw new StatusError(403, "on loopback the Host header must be localhost or an IP address");
  }
  next();
}

function addDocuments(app: Express, { service, access }: ApiOptions): void {
  const serve = (path: string, documentFor: (type: string) => object, offered?: string[]): void => {
    app.get(path, async (request, response) => {
      const admission = await access?.admit(request, { path });
      const type = negotiate(request, offered);
      admission?.keep();
      send(response, 200, documentFor(type), type);
    });
  };
  const groups = (type: string): object => {
    const version = AGGREGATED_VERSIONS.get(type);
    return version ? aggregatedDiscovery(version, service.listMetricNames()) : API_GROUP_LIST;
  };
  serve("/apis", groups, [PLAIN_JSON, ...AGGREGATED_VERSIONS.keys()]);
  serve(`/apis/${METRICS_GROUP}`, () => API_GROUP);
  serve(`/apis/${METRICS_GROUP_VERSION}`, () => resourceList(service.listMetricNames()));
  serve("/openapi/v2", () => OPENAPI_V2);
  serve("/openapi/v3", () => OPENAPI_V3_INDEX);
  serve(OPENAPI_V3_PATH, () => OPENAPI_V3);
}

/** The same two decoded segments are authorized, looked up and forwarded, so each must stay one segment. */
function checkSegments(namespace: string, name: string): void {
  if (!NAMESPACE.test(namespace)) {
    throw new StatusError(400, "a namespace is up to 63 lower-case letters, digits and '-'");
  }
  if (name.length > MAX_NAME_LENGTH) {
    throw new StatusError(400, `the metric name is longer than the limit of ${MAX_NAME_LENGTH} characters`);
  }
  if (/^\.\.?$|[/%\p{Cc}]/u.test(name)) {
    throw new StatusError(
      400,
      "a metric name cannot be '.' or '..', or hold '/', '%' or a control character",
    );
  }
}

function selectorTextOf({ url }: Request): string {
  const start = url.indexOf("?");
  if (start === -1) return "";
  const query = new URLSearchParams(url.slice(start));
  if (!/^(0|false)$/i.test(query.get("watch") ?? "0"))
    throw new StatusError(405, "metrics cannot be watched");
  return query.get("labelSelector") ?? "";
}

function metricHandler(options: ApiOptions): (request: MetricRequest, response: Response) => Promise<void> {
  const { service, telemetry, access, forwarder } = options;
  const { clock, registry } = telemetry;
  const queries = new Counter({
    name: "plimsoll_queries_total",
    help: "Metric queries, by HTTP status code.",
    labelNames: ["code"],
    registers: [registry],
  });
  const duration = new Histogram({
    name: "plimsoll_query_duration_seconds",
    help: "Time to answer a metric query, access checks included.",
    buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
    registers: [registry],
  });

  async function read(query: GetMetricRequest, request: Request): Promise<object> {
    try {
      return toValueList(await service.getMetric(query, CALL_OPTIONS));
    } catch (error) {
      if (!forwarder || !(error instanceof MetricError) || error.code !== "NOT_FOUND") throw error;
      if (request.headers[HOP_HEADER] === undefined) return forwarder.forward(query);
      throw new StatusError(404, `${error.message} (already forwarded once; --forward-to may form a loop)`);
    }
  }

  return async (request, response) => {
    const startedAt = clock.monotonic();
    try {
      const { namespace, name } = request.params;
      checkSegments(namespace, name);
      const admission = await access?.admit(request, { namespace, name });
      negotiate(request);
      const body = await read({ namespace, name, selector: parseSelector(selectorTextOf(request)) }, request);
      // One metric has countless spellings. Only the HPA's earns a place that a flood cannot take.
      if (name === name.toLowerCase()) admission?.keep();
      send(response, 200, body);
    } catch (error) {
      sendError(response, error, telemetry);
    }
    queries.inc({ code: response.statusCode });
    duration.observe((clock.monotonic() - startedAt) / 1000);
  };
}
