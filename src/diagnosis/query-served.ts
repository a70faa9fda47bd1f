// `query` for a metric that is known by its name in the API: a rule's, a custom one, or a renamed ExternalMetric.
import { MetricError } from "../../scalers/contract/index.js";
import { type AdapterFlags, openAdapter } from "../adapter/index.js";
import { podsInFiles } from "../adapter/pods.js";
import { builtInKind, ResourceNames } from "../adapter/resource-names.js";
import { BothApis } from "../adapter/service.js";
import { toCustomValueList } from "../api/custom-value-list.js";
import { toValueList } from "../api/value-list.js";
import { systemClock } from "../base/clock.js";
import type { Readings } from "../readings/readings.js";
import type { GetMetricResponse } from "../readings/service.js";
import { externalMetrics, servedName } from "../resources/external-metric.js";
import { EXTERNAL_METRIC, NAMESPACE, POD } from "../resources/kinds.js";
import { CUSTOM_API } from "../resources/metrics-apis.js";
import { scaledJobs } from "../resources/scaled-job.js";
import { scaledObjects } from "../resources/scaled-object.js";
import { parseSelector } from "../resources/selector.js";
import type { FileSource } from "../sources/file-source.js";
import { parseObjectName } from "./object-name.js";

export const QUERIED_KINDS = [externalMetrics, scaledObjects, scaledJobs] as const;

export interface Answer {
  /** As the API would answer. */
  valueList: object;
  /** The series, or the arithmetic, in words. */
  lines: string[];
  /** Why there are no lines. */
  noMatch?: string;
}

export function describeSeries(
  { name, values }: GetMetricResponse,
  selector: string,
): Omit<Answer, "valueList"> {
  const lines = values.map(({ labels, value }) => {
    const pairs = Object.entries(labels).map(([key, text]) => `${key}=${JSON.stringify(text)}`);
    return `${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}`;
  });
  const noMatch = selector ? `No series of ${name} matches ${selector}.` : `${name} has no series.`;
  return { lines, noMatch: lines.length === 0 ? noMatch : undefined };
}

/** `text` is METRIC, RESOURCE/METRIC or RESOURCE/OBJECT/METRIC. `undefined` if it means an object in the files. */
export async function queryServed(
  text: string,
  source: FileSource,
  readings: Readings,
  options: AdapterFlags & { namespace?: string; selector?: string },
  print: { warn: (message: string) => void; promql: (line: string) => void },
): Promise<Answer | undefined> {
  const [asked = "", ...described] = text.split("/").reverse();
  const [resource, objectName = "*"] = described.reverse();
  const isCustom = described.length === 2 || builtInKind(resource ?? "") !== undefined;
  // With a kind before it, a name means an object of that kind and nothing else.
  const hasKind = !isCustom && resource !== undefined;
  if (hasKind && parseObjectName(text, QUERIED_KINDS).kinds[0] !== externalMetrics) return undefined;
  const isInScope = ({ namespace }: { namespace?: string }): boolean =>
    (options.namespace ?? namespace) === namespace;
  const renamed = source
    .store(EXTERNAL_METRIC)
    .values()
    .filter((object) => servedName(object) !== object.metadata.name && isInScope(object.metadata))
    .find((object) => object.metadata.name === asked || servedName(object) === asked.toLowerCase());
  const isObject = source
    .references()
    .some(
      (each) =>
        each.name === asked && isInScope(each) && QUERIED_KINDS.some(({ kind }) => kind === each.kind),
    );
  const isRule = options.adapterConfig !== undefined && !hasKind && !isObject;
  if (!isCustom && !renamed && !isRule) return undefined;

  const adapter = options.adapterConfig && (await openAdapter(options.adapterConfig, options, print.warn));
  const rules = adapter
    ? adapter.start(readings, systemClock, (promql, { title }) =>
        print.promql(`PromQL of ${title}: ${promql}`),
      )
    : undefined;
  const service = new BothApis({
    definitions: readings.service,
    rules,
    resources: new ResourceNames(),
    findPods: podsInFiles(source.store(POD)),
    clock: systemClock,
  });
  const name = renamed ? servedName(renamed) : asked;
  const namespace = options.namespace ?? renamed?.metadata.namespace ?? "default";
  const request = { namespace, name, selector: parseSelector(options.selector ?? "") };
  // A name alone is an external metric if there is one, and otherwise a metric of the namespace's pods.
  if (!isCustom && (renamed || (await rules?.find(name.toLowerCase())))) {
    const response = await service.getMetric(request);
    return { valueList: toValueList(response), ...describeSeries(response, request.selector.text) };
  }
  const kind = builtInKind(resource ?? POD.plural);
  const custom = {
    ...request,
    namespace: kind?.namespaced === false ? "" : namespace,
    resource: resource ?? POD.plural,
    objectName: kind === NAMESPACE && objectName === "*" ? (options.namespace ?? "*") : objectName,
    objectSelector: parseSelector(""),
  };
  const response = await service.getCustomMetric(custom).catch((error: unknown) => {
    if (isCustom || !(error instanceof MetricError) || error.code !== "NOT_FOUND") throw error;
    throw new MetricError("NOT_FOUND", `no external rule publishes ${name}, and ${error.message}`);
  });
  const label = response.kind.kind.toLowerCase();
  const values = response.values.map((each) => ({ labels: { [label]: each.objectName }, value: each.value }));
  return {
    valueList: toCustomValueList(CUSTOM_API, custom, response),
    ...describeSeries({ ...response, name, values }, request.selector.text),
  };
}
