// What /metrics says about each autoscaler. Only the replica that runs an object reports it.
import type { Registry } from "prom-client";
import { addTo } from "../base/counts.js";
import { reportName } from "../catalog/trigger.js";
import type { Store } from "../kube/store.js";
import { conditionOf } from "../plans/conditions.js";
import { isAtMaximum, metricsSeenBy, replicasOf } from "../plans/hpa-status.js";
import type { JobFacts } from "../plans/scaled-job/jobs.js";
import type { Status } from "../plans/step.js";
import { coveringMinimum, sizingOf, TARGET_WAIT_CONDITION, targetWaitOf } from "../resources/target-wait.js";
import { labelValue, MAX_REPORTED_TRIGGERS, reportedDefinitions } from "../telemetry/exporters/readings.js";
import type { Hpa } from "../resources/hpa.js";
import { EXTERNAL_METRIC, HPA, type Kind, SCALED_JOB, SCALED_OBJECT } from "../resources/kinds.js";
import { controllerOf, keyOf, type KubeObject, type Manifest } from "../resources/object.js";
import { ownBoundsOf } from "../resources/own-bounds.js";
import type { ScaledObject } from "../resources/scaled-object.js";
import { type Point, registerScraped } from "../telemetry/scraped.js";
import type { Context } from "./context.js";
import { metricsServedTo } from "./history/hpa-changes.js";
import { governingKind } from "./history/recorder.js";

const GAUGES = {
  ready: "1 while the object's Ready condition is true.",
  fallback: "1 while a ScaledObject's fallback applies.",
  replicas: "The workload's replicas at the HPA's last sync, or a ScaledJob's unfinished Jobs.",
  max_replicas: "The most that the object's own spec allows.",
  at_maximum: "1 while it has that many, unless it is paused or pinned there.",
  target_wait_seconds: "The longest that an item should wait.",
  expected_wait_seconds: "How long items wait, under a target wait.",
  arrival_rate: "The items that arrive in a second, under a target wait.",
  pod_rate: "The items that one busy pod finishes in a second, under a target wait.",
  pod_start_seconds: "How long a pod takes to become ready, under a target wait.",
  surge_minimum: "The minimum that would have covered the last day's surges, or 0 if they found their pods.",
};

interface Reported extends Partial<Record<keyof typeof GAUGES, number | boolean>> {
  labels: Point["labels"];
  hpa?: Hpa;
}

export interface Watched {
  hpas: Store<Hpa>;
  jobs: Store<JobFacts>;
}

const holds = ({ status }: Manifest<Status>, type: string): boolean =>
  conditionOf(status, type)?.status === "True";

/** From status, so they are up to a minute old. */
function waitGauges(object: ScaledObject): Omit<Reported, "labels"> {
  // Status keeps what was learned through a pause and a failed read, but the queue is not seen then.
  const isSeen =
    conditionOf(object.status, TARGET_WAIT_CONDITION)?.status !== "Unknown" && !holds(object, "Paused");
  const figures = sizingOf(object);
  return {
    target_wait_seconds: targetWaitOf(object)?.seconds,
    pod_rate: figures?.podRate,
    pod_start_seconds: figures?.start,
    surge_minimum: figures && coveringMinimum(figures),
    ...(isSeen && { expected_wait_seconds: figures?.wait, arrival_rate: figures?.arrivalRate }),
  };
}

function survey(context: Context, { hpas, jobs }: Watched): Reported[] {
  const counts = new Map<string, number>();
  function each<T extends KubeObject>(
    kind: Kind,
    objects: T[],
    report: (object: T) => Omit<Reported, "labels">,
  ): Reported[] {
    return objects.flatMap((object) => {
      const { namespace = "", name } = object.metadata;
      if (
        !context.manager.runs(governingKind(kind), namespace) ||
        addTo(counts, namespace, 1) > MAX_REPORTED_TRIGGERS
      )
        return [];
      return { labels: { kind: kind.kind, object_namespace: namespace, name }, ...report(object) };
    });
  }
  const stored = (kind: Kind): ScaledObject[] => context.source.store(kind).values() as ScaledObject[];
  const running = new Map<string, number>();
  for (const { scaledJob, finished } of jobs.values()) if (!finished) addTo(running, scaledJob, 1);

  const scaled = (
    kind: Kind,
    object: ScaledObject,
    replicas: number | undefined,
    floor?: number,
  ): Omit<Reported, "labels"> => {
    const { min, max } = ownBoundsOf(kind.kind, object);
    const isHeld = holds(object, "Paused") || Boolean(object.status?.schedule?.pause);
    return {
      ready: holds(object, "Ready"),
      replicas,
      max_replicas: max,
      at_maximum: !isHeld && isAtMaximum(replicas, floor ?? min, max),
    };
  };
  const usersOwn = hpas.values().filter((hpa) => metricsServedTo(context, hpa).length > 0);
  return [
    ...each(SCALED_OBJECT, stored(SCALED_OBJECT), (object) => {
      const named = hpas.get(object.metadata.namespace, object.status?.hpaName ?? "");
      const hpa = named && controllerOf(named)?.uid === object.metadata.uid ? named : undefined;
      return {
        ...scaled(SCALED_OBJECT, object, replicasOf(hpa), hpa?.spec.minReplicas),
        fallback: holds(object, "Fallback"),
        ...waitGauges(object),
        hpa,
      };
    }),
    ...each(SCALED_JOB, stored(SCALED_JOB), (object) =>
      scaled(SCALED_JOB, object, running.get(keyOf(object)) ?? 0),
    ),
    ...each(EXTERNAL_METRIC, stored(EXTERNAL_METRIC), (object) => ({ ready: holds(object, "Ready") })),
    ...each(HPA, usersOwn, (hpa) => {
      const { minReplicas = 1, maxReplicas } = hpa.spec;
      const replicas = replicasOf(hpa);
      return {
        replicas,
        max_replicas: maxReplicas,
        at_maximum: isAtMaximum(replicas, minReplicas, maxReplicas),
        hpa,
      };
    }),
  ];
}

function targetPoints({ readings, manager }: Context, reported: readonly Reported[]): Point[] {
  const points = (labels: Point["labels"], targets: [string, number | undefined][]): Point[] =>
    // An HPA may use one metric twice, with different selectors.
    [...new Map(targets)].flatMap(([metric, value]) =>
      value === undefined ? [] : { labels: { ...labels, metric: labelValue(metric) }, value },
    );
  const counts = new Map<string, number>();
  const ofHpas = reported
    .flatMap(({ labels, hpa }) =>
      hpa
        ? points(
            labels,
            metricsSeenBy(hpa).map(({ metric, shown }) => [metric, shown.target]),
          )
        : [],
    )
    .filter(({ labels }) => addTo(counts, String(labels.object_namespace), 1) <= MAX_REPORTED_TRIGGERS);
  const ofJobs = reportedDefinitions(readings.catalog)
    .definitions.filter(
      ({ kind, namespace }) => kind === SCALED_JOB.kind && manager.runs(SCALED_JOB, namespace),
    )
    .flatMap(({ kind, namespace, name, triggers }) =>
      points(
        { kind, object_namespace: namespace, name },
        triggers.map((trigger) => [reportName(trigger), trigger.target]),
      ),
    );
  return [...ofHpas, ...ofJobs];
}

export function registerObjectGauges(context: Context, watched: Watched, registry: Registry): void {
  // The registry asks all its metrics in one turn, so one survey serves a whole scrape.
  let surveyed: Reported[] | undefined;
  const reported = (): Reported[] => {
    if (!surveyed) queueMicrotask(() => (surveyed = undefined));
    return (surveyed ??= survey(context, watched));
  };
  for (const [field, help] of Object.entries(GAUGES) as [keyof typeof GAUGES, string][]) {
    registerScraped(registry, {
      name: `plimsoll_object_${field}`,
      help,
      points: () =>
        reported().flatMap(({ labels, [field]: value }) =>
          value === undefined ? [] : { labels, value: Number(value) },
        ),
    });
  }
  registerScraped(registry, {
    name: "plimsoll_metric_target",
    help: "What the metric is scaled against.",
    points: () => targetPoints(context, reported()),
  });
}
