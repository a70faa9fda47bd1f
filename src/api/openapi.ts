// kube-apiserver merges these into the cluster's own documents, so no name here may clash with one of its own.
import { createHash } from "node:crypto";
import { version } from "../version.js";
import { PLAIN_JSON } from "./content.js";
import { EXTERNAL_API } from "../resources/metrics-apis.js";

const LIST = `io.k8s.metrics.pkg.apis.external_metrics.${EXTERNAL_API.version}.${EXTERNAL_API.listKind}`;
const STATUS = "dev.plimsoll.Status";
const ROUTE = `/apis/${EXTERNAL_API.apiVersion}/namespaces/{namespace}/{metric}`;

const info = { title: "Plimsoll external metrics", version };
const listKind = { group: EXTERNAL_API.group, version: EXTERNAL_API.version, kind: EXTERNAL_API.listKind };
const text = (description: string): object => ({ type: "string", description });

const envelope = {
  kind: text("The kind of this object."),
  apiVersion: text("The version of this object's schema."),
  metadata: { type: "object", description: "Always empty." },
};

const value = {
  type: "object",
  required: ["metricName", "metricLabels", "timestamp", "value"],
  properties: {
    metricName: text("The metric's name."),
    metricLabels: {
      type: "object",
      description: "The labels of this series.",
      additionalProperties: { type: "string" },
    },
    timestamp: { ...text("When the value was read."), format: "date-time" },
    window: {
      type: "integer",
      format: "int64",
      description: "The seconds that a rate covers. Only a forwarded answer has it.",
    },
    value: text("A Quantity, such as 12 or 750m."),
  },
};

const schemas = {
  [LIST]: {
    type: "object",
    description: "The series of one external metric.",
    required: ["items"],
    properties: { ...envelope, items: { type: "array", description: "One item per series.", items: value } },
    "x-kubernetes-group-version-kind": [listKind],
  },
  [STATUS]: {
    type: "object",
    description: "Why a request failed.",
    properties: {
      ...envelope,
      status: text("Always Failure."),
      message: text("The cause and its remedy."),
      reason: text("The cause as one word, such as NotFound."),
      code: { type: "integer", format: "int32", description: "The HTTP status code." },
    },
  },
};

const parameters = [
  { name: "namespace", in: "path", required: true, description: "The namespace that defines the metric." },
  { name: "metric", in: "path", required: true, description: "The metric's name, in any case." },
  { name: "labelSelector", in: "query", description: "Keeps only the series whose labels match." },
];

/** The two versions differ in how they spell a parameter's type and a response's body. */
function paths(stringType: object, bodyOf: (schema: string) => object): object {
  const get = {
    operationId: "listExternalMetricsV1beta1NamespacedExternalMetricValue",
    description: "Read an external metric.",
    parameters: parameters.map((parameter) => ({ ...parameter, ...stringType })),
    responses: {
      200: { description: "The matching series, if any.", ...bodyOf(LIST) },
      default: { description: "A failure.", ...bodyOf(STATUS) },
    },
    "x-kubernetes-action": "list",
    "x-kubernetes-group-version-kind": listKind,
  };
  return { [ROUTE]: { get } };
}

export const OPENAPI_V2 = {
  swagger: "2.0",
  info,
  produces: [PLAIN_JSON],
  paths: paths({ type: "string" }, (name) => ({ schema: { $ref: `#/definitions/${name}` } })),
  definitions: schemas,
};

export const OPENAPI_V3 = {
  openapi: "3.0.0",
  info,
  paths: paths({ schema: { type: "string" } }, (name) => ({
    content: { [PLAIN_JSON]: { schema: { $ref: `#/components/schemas/${name}` } } },
  })),
  components: { schemas },
};

export const OPENAPI_V3_PATH = `/openapi/v3/apis/${EXTERNAL_API.apiVersion}`;

// Clients cache the document under its URL.
const hash = createHash("sha256").update(JSON.stringify(OPENAPI_V3)).digest("hex");

export const OPENAPI_V3_INDEX = {
  paths: { [`apis/${EXTERNAL_API.apiVersion}`]: { serverRelativeURL: `${OPENAPI_V3_PATH}?hash=${hash}` } },
};
