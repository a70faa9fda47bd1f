import { isIP } from "node:net";
import express, { type Express, type NextFunction, type Request, type Response } from "express";
import { MetricError } from "../../scalers/contract/index.js";
import { endOfTurn } from "../base/clock.js";
import type { ByteBudget } from "../base/byte-budget.js";
import type { GetMetricRequest, MetricsService } from "../readings/service.js";
import { METRICS_APIS, type MetricsApi } from "../resources/metrics-apis.js";
import { SCALED_OBJECT_LABEL } from "../resources/names.js";
import { requiredValue } from "../resources/selector.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { WEBHOOK_PATH_PREFIX } from "../tls/webhook-configuration.js";
import type { Access } from "./access.js";
import { negotiate, PLAIN_JSON, send } from "./content.js";
import { toCustomValueList } from "./custom-value-list.js";
import {
  AGGREGATED_VERSIONS,
  aggregatedDiscovery,
  API_GROUP_LIST,
  apiGroup,
  GROUPS,
  resourceList,
} from "./discovery.js";
import { type Forwarder, HOP_HEADER } from "./forward.js";
import { OPENAPI_V2, OPENAPI_V3, OPENAPI_V3_INDEX, OPENAPI_V3_PATH } from "./openapi.js";
import { apiOf, noSuchPath, type Query, QueryParser } from "./queries.js";
import { QueryMetrics } from "./query-metrics.js";
import { StatusError, statusOf } from "./status.js";
import { steerToLeader } from "./steering.js";
import { ValueListWriter } from "./value-list.js";
import { webhookHandler, type WebhookOptions } from "./webhook/route.js";

export interface ApiOptions {
  service: MetricsService;
  telemetry: Telemetry;
  /** Without it the server speaks plain HTTP and answers anyone. */
  access?: Access;
  /** Large answers count against it until the caller has taken them. */
  budget?: ByteBudget;
  forwarder?: Pick<Forwarder, "forward">;
  /** Takes the ScaledObjects' queries of these namespaces, in place of `forwarder`. */
  keda?: { namespaces: readonly string[]; forwarder: Pick<Forwarder, "forward"> };
  webhook?: WebhookOptions;
  /** Whether another replica holds the Lease, and so is the better one to ask. */
  anotherLeads?: () => boolean;
}

// kube-apiserver gives up at 60 s, with a message that names no cause.
const CALL_OPTIONS = { deadlineMs: 55_000 };

const UNCOUNTED_LENGTH = 16 * 1024;

export function createApp(options: ApiOptions): Express {
  const app = express().disable("x-powered-by").enable("case sensitive routing");
  if (!options.access) app.use(refuseRebinding);
  const serveMetric = metricHandler(options);
  const validate = options.webhook && webhookHandler(options.webhook);
  app.use((request, response, next) => {
    const { method, url } = request;
    if (validate && method === "POST" && url.startsWith(WEBHOOK_PATH_PREFIX))
      return validate(request, response, next);
    if (method !== "GET" && method !== "HEAD") throw new StatusError(405, "this API is read-only; use GET");
    // Not a route with parameters, which express would match and decode again for every query.
    const api = apiOf(url);
    return api ? serveMetric(api, request, response) : next();
  });
  addDocuments(app, options);
  app.use((_request, _response, next) => next(noSuchPath()));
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
  send(response, status.code, JSON.stringify(status));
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

function addDocuments(app: Express, { access }: ApiOptions): void {
  const serve = (path: string, documentFor: (type: string) => object, offered?: string[]): void => {
    app.get(path, async (request, response) => {
      const admission = await access?.admit(request, { path });
      const type = negotiate(request, offered);
      admission?.keep();
      send(response, 200, JSON.stringify(documentFor(type)), type);
    });
  };
  const groups = (type: string): object => {
    const version = AGGREGATED_VERSIONS.get(type);
    return version ? aggregatedDiscovery(version) : API_GROUP_LIST;
  };
  serve("/apis", groups, [PLAIN_JSON, ...AGGREGATED_VERSIONS.keys()]);
  for (const group of GROUPS) serve(`/apis/${group}`, () => apiGroup(group));
  for (const api of METRICS_APIS) serve(api.root, () => resourceList(api));
  serve("/openapi/v2", () => OPENAPI_V2);
  serve("/openapi/v3", () => OPENAPI_V3_INDEX);
  serve(OPENAPI_V3_PATH, () => OPENAPI_V3);
}

/** A caller that asks for a large answer many times, and reads none, would otherwise fill the memory. */
function chargeUntilSent(budget: ByteBudget, namespace: string, response: Response, bytes: number): void {
  const { socket } = response.req;
  if (socket.destroyed) return;
  const holding = { namespace, outgoing: true, revoke: () => void socket.destroy() };
  // V8 may store the text with two bytes a character.
  budget.charge(holding, 2 * bytes);
  const release = (): void => budget.release(holding);
  socket.once("close", release);
  response.once("finish", () => {
    socket.off("close", release);
    release();
  });
}

type MetricHandler = (api: MetricsApi, request: Request, response: Response) => Promise<void>;

function metricHandler(options: ApiOptions): MetricHandler {
  const { service, telemetry, access, keda, budget } = options;
  const { clock } = telemetry;
  const parser = new QueryParser();
  const writer = new ValueListWriter();
  const metrics = new QueryMetrics(telemetry.registry);
  const shouldClose = steerToLeader(clock, options.anotherLeads ?? (() => false));

  async function forwardIfUndefined(
    error: unknown,
    query: GetMetricRequest,
    request: Request,
  ): Promise<string> {
    const isKedas =
      keda?.namespaces.includes(query.namespace) &&
      requiredValue(query.selector, SCALED_OBJECT_LABEL) !== undefined;
    const forwarder = isKedas ? keda?.forwarder : options.forwarder;
    if (!forwarder || !(error instanceof MetricError) || error.code !== "NOT_FOUND") throw error;
    if (request.headers[HOP_HEADER] === undefined) return JSON.stringify(await forwarder.forward(query));
    throw new StatusError(404, `${error.message} (already forwarded once; --forward-to may form a loop)`);
  }

  function answer({ api, external, custom }: Query, request: Request): Promise<string> {
    if (custom)
      return service
        .getCustomMetric(custom, CALL_OPTIONS)
        .then((response) => JSON.stringify(toCustomValueList(api, custom, response)));
    return service.getMetric(external, CALL_OPTIONS).then(
      (response) => writer.write(external, response),
      (error: unknown) => forwardIfUndefined(error, external, request),
    );
  }

  return async (api, request, response) => {
    const startedAt = clock.monotonic();
    try {
      const query = parser.parse(api, request.url);
      const { namespace, resource } = query.attributes;
      const admission = await access?.admit(request, query.attributes);
      negotiate(request);
      const json = await answer(query, request);
      if (budget && json.length > UNCOUNTED_LENGTH) chargeUntilSent(budget, namespace, response, json.length);
      // Protect the access verdict only for the lower-case name that the HPA sends, so that a flood of other
      // spellings cannot evict it.
      if (resource === resource.toLowerCase()) admission?.keep();
      // Under load, answers that leave together wake their callers once, which raises throughput by a third.
      await endOfTurn();
      if (shouldClose()) response.setHeader("Connection", "close");
      send(response, 200, json);
    } catch (error) {
      sendError(response, error, telemetry);
    }
    metrics.record(response.statusCode, (clock.monotonic() - startedAt) / 1000);
  };
}
