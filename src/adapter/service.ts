// The MetricsService of both APIs. In its namespace a definition comes first, and then the adapter's rules.
import { MetricError, misconfigured } from "../../scalers/contract/index.js";
import type { Clock } from "../base/clock.js";
import { withCallOptions } from "../readings/call-options.js";
import { refuseCustomScaleIn, refuseExternalScaleIn } from "../readings/lower-bound.js";
import { servable } from "../readings/reading.js";
import type {
  CallOptions,
  GetCustomMetricRequest,
  GetCustomMetricResponse,
  GetMetricRequest,
  GetMetricResponse,
  MetricsService,
} from "../readings/service.js";
import { type Kind, NAMESPACE, POD, resourceName } from "../resources/kinds.js";
import { SCALED_OBJECT_LABEL } from "../resources/names.js";
import { requiredValue } from "../resources/selector.js";
import type { LiveCluster } from "../sources/source.js";
import type { FindPods } from "./pods.js";
import type { ResourceNames } from "./resource-names.js";
import type { RuleMetrics } from "./rule-metrics.js";

export interface ServiceOptions {
  definitions: Pick<MetricsService, "getMetric">;
  rules?: RuleMetrics;
  resources: ResourceNames;
  findPods: FindPods;
  clock: Clock;
  /** Where there are HPAs, which a lower bound must not scale in. */
  live?: LiveCluster;
  /** The default is all. */
  namespaces?: readonly string[];
}

const notFound = (message: string): MetricError => new MetricError("NOT_FOUND", message);

const isNotFound = (error: unknown): error is MetricError =>
  error instanceof MetricError && error.code === "NOT_FOUND";

/** A pod's series add up, as they do in an external metric. */
function perPod({ timestamp, values, lowerBound }: GetMetricResponse): GetCustomMetricResponse {
  const sums = new Map<string, number>();
  for (const { labels, value } of values)
    if (labels.pod) sums.set(labels.pod, (sums.get(labels.pod) ?? 0) + value);
  return {
    kind: POD,
    timestamp,
    lowerBound,
    values: [...sums].map(([objectName, sum]) => ({ objectName, value: servable(sum) })),
  };
}

export class BothApis implements MetricsService {
  constructor(private readonly options: ServiceOptions) {}

  getMetric(request: GetMetricRequest, call?: CallOptions): Promise<GetMetricResponse> {
    const { definitions, rules, live, clock } = this.options;
    const found = rules ? this.#external(request, rules) : definitions.getMetric(request);
    const checked = live
      ? found.then((answer) => refuseExternalScaleIn(live, request, answer).then(() => answer))
      : found;
    return withCallOptions(clock, checked, call);
  }

  getCustomMetric(request: GetCustomMetricRequest, call?: CallOptions): Promise<GetCustomMetricResponse> {
    return withCallOptions(this.options.clock, this.#custom(request), call);
  }

  #serves(namespace: string): boolean {
    return this.options.namespaces?.includes(namespace) ?? true;
  }

  async #external(request: GetMetricRequest, rules: RuleMetrics): Promise<GetMetricResponse> {
    try {
      return await this.options.definitions.getMetric(request);
    } catch (error) {
      const isScaledObjects = requiredValue(request.selector, SCALED_OBJECT_LABEL) !== undefined;
      if (!isNotFound(error) || isScaledObjects || !this.#serves(request.namespace)) throw error;
      const publisher = await rules.find(request.name.toLowerCase());
      if (!publisher)
        throw notFound(`${error.message}, and none of the adapter's externalRules publishes that name`);
      return rules.external(publisher, request);
    }
  }

  async #custom(request: GetCustomMetricRequest): Promise<GetCustomMetricResponse> {
    const { namespace, name, resource, objectName } = request;
    const kind = await this.options.resources.kindOf(resource);
    if (kind.namespaced !== (namespace !== ""))
      throw notFound(`${resourceName(kind)} are ${kind.namespaced ? "" : "not "}in a namespace`);
    if (namespace !== "" && !this.#serves(namespace))
      throw notFound(`namespace ${namespace} is not among those given to --watch-namespace`);

    const names = await this.#objectNames(request, kind);
    const answer = await this.#valuesOf(request, kind, names);
    const wanted = names && new Set(names);
    const values = answer.values.filter((value) => wanted?.has(value.objectName) ?? true);
    if (values.length === 0 && objectName !== "*")
      throw notFound(`the metric ${name} has no series for ${resourceName(kind)} ${objectName}`);
    const { live } = this.options;
    // An HPA asks about its own namespace without being in one.
    const asker = kind === NAMESPACE ? objectName : namespace;
    if (live && asker)
      await refuseCustomScaleIn(live, { ...request, namespace: asker }, { ...answer, values });
    return { ...answer, values };
  }

  /** `undefined` stands for every object that has a series. */
  async #objectNames(request: GetCustomMetricRequest, kind: Kind): Promise<string[] | undefined> {
    const { namespace, objectName, objectSelector } = request;
    if (objectName !== "*") return [objectName];
    if (kind !== POD && objectSelector.requirements.length > 0)
      throw new MetricError("INVALID_ARGUMENT", "labelSelector picks only among pods; name the object");
    const names = kind === POD ? await this.options.findPods(namespace, objectSelector) : undefined;
    if (names?.length === 0)
      throw notFound(`no pod in namespace ${namespace} matches the selector "${objectSelector.text}"`);
    return names;
  }

  async #valuesOf(
    request: GetCustomMetricRequest,
    kind: Kind,
    names: string[] = [],
  ): Promise<GetCustomMetricResponse> {
    const { definitions, rules } = this.options;
    const { namespace, name } = request;
    const defined =
      kind === POD
        ? await definitions
            .getMetric(request)
            .catch((error: Error) => (isNotFound(error) ? undefined : Promise.reject(error)))
        : undefined;
    const answer = defined && perPod(defined);
    if (answer && (answer.values.length > 0 || defined.values.length === 0)) return answer;

    const publisher = await rules?.find(name, kind);
    if (rules && publisher) return rules.custom(publisher, request, kind, names);
    if (defined)
      throw misconfigured(
        `the series of the ExternalMetric for ${name} have no pod label, so it is no Pods metric`,
      );
    const noDefinition =
      kind === POD ? `no ExternalMetric in namespace ${namespace} has that name, and ` : "";
    const noRule = rules
      ? "no rule of the adapter finds such a series with a label for them"
      : "Plimsoll runs without --adapter-config";
    throw notFound(`there is no metric ${name} for ${resourceName(kind)}: ${noDefinition}${noRule}`);
  }
}
