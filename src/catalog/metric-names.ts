// Finds the ExternalMetric that an HPA means by a metric's name.
import { type MetricError, misconfigured } from "../../scalers/contract/index.js";
import type { Index, Store } from "../kube/store.js";
import { describeNameClash, servedKeyOf, servedName } from "../resources/external-metric.js";
import { type Manifest, objectKey } from "../resources/object.js";

export class MetricNames {
  readonly #byName: Index<Manifest>;

  constructor(externalMetrics: Store<Manifest>) {
    this.#byName = externalMetrics.index(servedKeyOf);
  }

  /** The ExternalMetrics that ask to be served under this name. */
  find(namespace: string | undefined, metricName: string): Manifest[] {
    return this.#byName.get(objectKey(namespace, metricName.toLowerCase()));
  }

  /** If two have one name, neither is served, because some HPA would scale on the wrong one. */
  clashOf(object: Manifest): MetricError | undefined {
    const { namespace, name } = object.metadata;
    const other = this.find(namespace, servedName(object)).find(({ metadata }) => metadata.name !== name);
    return other && misconfigured(describeNameClash(other));
  }
}
