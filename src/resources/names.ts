// KEDA's names, which HPAs, dashboards and a return to KEDA all depend on.
export const SCALED_OBJECT_LABEL = "scaledobject.keda.sh/name";
export const SCALED_JOB_LABEL = "scaledjob.keda.sh/name";
export const KEDA_FINALIZER = "finalizer.keda.sh";
export const KEDA_LEASE = "operator.keda.sh";
export const KEDA_NAMESPACE = "keda";
/** On Plimsoll's Lease, where the commands read the server's `--leave-to-keda`. */
export const LEFT_TO_KEDA = "plimsoll.dev/leave-to-keda";
export const COMPOSITE_METRIC = "composite-metric";
export const HPA_PREFIX = "keda-hpa-";
export const MAX_LABEL_LENGTH = 63;
export const MAX_METRIC_NAME_LENGTH = 1_024;
/** An HPA may ask for any metric name that can be one segment of a URL's path. */
export const NOT_A_PATH_SEGMENT = /^\.\.?$|[/%\p{Cc}]/u;

export const triggerPrefix = (index: number): string => `s${index}-`;

export const triggerMetricName = (index: number, base: string): string =>
  triggerPrefix(index) + base.replace(/[/.:%()]/g, "-");

/** Stands in the HPA for a trigger whose name or target is not known yet. It always fails, which blocks scale-down. */
export const unresolvedMetricName = (index: number): string => `${triggerPrefix(index)}unresolved`;

export function triggerIndexOf(metricName: string): number | undefined {
  const digits = /^s(\d{1,3})-/i.exec(metricName)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** Cuts a name so that it still ends in a letter or digit. */
export const cutName = (name: string, length = MAX_LABEL_LENGTH): string =>
  name.slice(0, length).replace(/[^A-Za-z0-9]+$/, "");
