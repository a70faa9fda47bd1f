// KEDA's externalscaler.proto as a descriptor, because the bundle has no files to read.

export interface ScaledObjectRef {
  name: string;
  namespace: string;
  scalerMetadata: Readonly<Record<string, string>>;
}

export interface Requests {
  IsActive: ScaledObjectRef;
  GetMetricSpec: ScaledObjectRef;
  GetMetrics: { scaledObjectRef: ScaledObjectRef; metricName: string };
}

export interface Replies {
  IsActive: { result: boolean };
  GetMetricSpec: { metricSpecs: { metricName: string; targetSize: number; targetSizeFloat: number }[] };
  GetMetrics: { metricValues: { metricValue: number; metricValueFloat: number }[] };
}

export const SERVICE = "externalscaler.ExternalScaler";

interface Field {
  type: string;
  rule?: "repeated";
  keyType?: string;
}

/** Numbers the fields from 1, in the order given. */
function message(fields: Record<string, string | Field>): { fields: Record<string, Field & { id: number }> } {
  const numbered = Object.entries(fields).map(
    ([name, field], index) =>
      [name, { ...(typeof field === "string" ? { type: field } : field), id: index + 1 }] as const,
  );
  return { fields: Object.fromEntries(numbered) };
}

const method = (requestType: string, responseType: string, responseStream = false): object => ({
  requestType,
  responseType,
  responseStream,
});

export function descriptor(): object {
  const types = {
    ExternalScaler: {
      methods: {
        IsActive: method("ScaledObjectRef", "IsActiveResponse"),
        StreamIsActive: method("ScaledObjectRef", "IsActiveResponse", true),
        GetMetricSpec: method("ScaledObjectRef", "GetMetricSpecResponse"),
        StreamMetricSpec: method("ScaledObjectRef", "GetMetricSpecResponse", true),
        GetMetrics: method("GetMetricsRequest", "GetMetricsResponse"),
      },
    },
    ScaledObjectRef: message({
      name: "string",
      namespace: "string",
      scalerMetadata: { keyType: "string", type: "string" },
    }),
    IsActiveResponse: message({ result: "bool" }),
    GetMetricSpecResponse: message({ metricSpecs: { rule: "repeated", type: "MetricSpec" } }),
    MetricSpec: message({ metricName: "string", targetSize: "int64", targetSizeFloat: "double" }),
    GetMetricsRequest: message({ scaledObjectRef: "ScaledObjectRef", metricName: "string" }),
    GetMetricsResponse: message({ metricValues: { rule: "repeated", type: "MetricValue" } }),
    MetricValue: message({ metricName: "string", metricValue: "int64", metricValueFloat: "double" }),
  };
  return { nested: { externalscaler: { nested: types } } };
}
