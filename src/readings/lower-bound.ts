// A lower bound may scale out, and never in. An HPA holds its count while a query fails, so a query fails if its answer
// would scale in. The target of an HPA that a user wrote is looked up, and only while the value is a lower bound.
import { asMetricError } from "../../scalers/contract/errors.js";
import { MetricError } from "../../scalers/contract/index.js";
import { parseQuantity } from "../../scalers/kit/quantity.js";
import type { Hpa, HpaMetric, MetricTarget } from "../resources/hpa.js";
import { isTolerated, ratioOf, replicasFor } from "../resources/hpa-formula.js";
import { HPA, POD } from "../resources/kinds.js";
import { selectsLabels } from "../resources/label-selector.js";
import { parseSelector, type Selector } from "../resources/selector.js";
import type { LiveCluster } from "../sources/source.js";
import { sumOf } from "./reading.js";
import type {
  GetCustomMetricRequest,
  GetCustomMetricResponse,
  GetMetricRequest,
  GetMetricResponse,
} from "./service.js";

/** Short, because one of the HPA controller's few workers waits meanwhile. */
const LIST_WITHIN_MS = 2_000;

/** A query does not say which HPA it comes from. This gives the metric's target if it could come from that metric. */
type TargetIfAsking = (metric: HpaMetric, hpa: Hpa) => Promise<MetricTarget | undefined>;

async function refuseScaleIn(
  live: LiveCluster,
  { namespace, name }: GetMetricRequest,
  { values, lowerBound }: GetMetricResponse | GetCustomMetricResponse,
  targetIfAsking: TargetIfAsking,
): Promise<void> {
  if (!lowerBound || values.length === 0) return;
  const value = sumOf(values);
  const { apiVersion, plural } = HPA;
  const hpas = live.list(namespace, { apiVersion, plural }, AbortSignal.timeout(LIST_WITHIN_MS));
  try {
    for await (const hpa of hpas as AsyncIterable<Hpa>) {
      const { scaleTargetRef, metrics = [], behavior } = hpa.spec;
      for (const metric of metrics) {
        const written = await targetIfAsking(metric, hpa);
        const target = parseQuantity(written?.averageValue ?? written?.value ?? "");
        if (!written || !target) continue;
        const current = await live.replicas(namespace, scaleTargetRef);
        const isTotal = written.type === "Value";
        const pods = isTotal ? await live.readyPods(namespace, scaleTargetRef) : current;
        const asked = replicasFor(value, { target, metricType: written.type }, pods);
        // A Pods metric is averaged over the pods that have a value.
        const ratio = ratioOf(value, target * (isTotal ? 1 : metric.pods ? values.length : current));
        if (asked < current && !isTolerated(ratio, behavior))
          throw new MetricError("UNAVAILABLE", `it would make the HPA ${hpa.metadata.name} scale in`);
      }
    }
  } catch (error) {
    const { code, message } = asMetricError(error);
    const held = `${name} is not served (${lowerBound}): ${message}`;
    throw new MetricError(code === "NOT_FOUND" ? "UNAVAILABLE" : code, held);
  }
}

export function refuseExternalScaleIn(
  live: LiveCluster,
  request: GetMetricRequest,
  answer: GetMetricResponse,
): Promise<void> {
  return refuseScaleIn(live, request, answer, ({ external }) => {
    const isAsking =
      external?.metric.name.toLowerCase() === request.name.toLowerCase() &&
      answer.values.every(({ labels }) => selectsLabels(external.metric.selector ?? {}, labels));
    return Promise.resolve(isAsking ? external.target : undefined);
  });
}

const termsOf = ({ requirements }: Selector): string =>
  String(requirements.map((each) => JSON.stringify(each)).sort());

export function refuseCustomScaleIn(
  live: LiveCluster,
  request: GetCustomMetricRequest,
  answer: GetCustomMetricResponse,
): Promise<void> {
  const { namespace, name, objectName, objectSelector } = request;
  return refuseScaleIn(live, request, answer, async ({ pods, object }, { spec }) => {
    if (object?.metric.name === name) {
      const { kind, name: described } = object.describedObject;
      return kind === answer.kind.kind && described === objectName ? object.target : undefined;
    }
    if (pods?.metric.name !== name || answer.kind !== POD) return undefined;
    // Many HPAs may use one Pods metric, each for its own pods. One whose workload has gone asks for none.
    const own = await live.podSelector(namespace, spec.scaleTargetRef);
    return own && termsOf(parseSelector(own)) === termsOf(objectSelector) ? pods.target : undefined;
  });
}
