// `status`: a row for each autoscaler and each failing ExternalMetric, from a few lists.
import pLimit from "p-limit";
import { addTo } from "../../base/counts.js";
import { type KedaOperator, watches } from "../../kube/keda-operator.js";
import { conditionOf } from "../../plans/conditions.js";
import { externalMetricNames, replicasOf, storedRange } from "../../plans/hpa-status.js";
import { jobFacts } from "../../plans/scaled-job/jobs.js";
import { servedKeyOf } from "../../resources/external-metric.js";
import type { Hpa } from "../../resources/hpa.js";
import { EXTERNAL_METRIC, HPA, JOB, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import { SCALED_JOB_LABEL, triggerIndexOf } from "../../resources/names.js";
import { controllerOf, keyOf, type KubeObject, objectKey } from "../../resources/object.js";
import { type ScaledJob, scaledJobs } from "../../resources/scaled-job.js";
import { scaledObjects, type ScaledObjectSpec } from "../../resources/scaled-object.js";
import type { MetricValue } from "../../resources/scaling-history.js";
import { isResourceTrigger } from "../../resources/trigger.js";
import { type Autoscaler, findAutoscalers } from "../autoscalers.js";
import { kedaOperators } from "../keda.js";
import type { Named } from "../object-name.js";
import type { Outage } from "../outage.js";
import { PodSurvey, type Readiness } from "../pods.js";
import type { Scope } from "../scope.js";
import { lookAtServer, type Server } from "../server.js";
import {
  type Count,
  type ExternalMetric,
  stateOfHpa,
  stateOfScaled,
  STATES,
  storedFailure,
  type Verdict,
} from "./state.js";
import { storedValue, triggerValue, valuesOfHpa, valuesOfTriggers } from "./values.js";

export interface Row extends Named, Partial<Count>, Verdict {
  /** The one that decides the count comes first. */
  metrics: MetricValue[];
}

export interface FleetStatus {
  /** Trouble comes first. */
  rows: Row[];
  /** Plimsoll's own fault, if it reaches any of the rows. */
  outage?: Outage;
  isLeaderUnseen: boolean;
  now: number;
}

/** What all the rows share. */
interface Survey {
  server: Server;
  keda: KedaOperator[];
  pods: PodSurvey;
  /** By the uid of the ScaledObject that generated each. */
  hpas: Map<string | undefined, Hpa>;
  /** By namespace and the name under which each is served. */
  served: Map<string, ExternalMetric>;
  /** The unfinished Jobs of each ScaledJob. Absent if the user may not list them. */
  running?: Map<string, number>;
  now: number;
}

/** The APIService is Plimsoll's, and nothing answers behind it. */
const isDown = ({ provider }: Server): boolean =>
  provider.registered && provider.isPlimsoll && provider.failure !== undefined;

async function scaledRow(
  { server, keda, now }: Survey,
  who: Named,
  object: ScaledJob,
  spec: Partial<Pick<ScaledObjectSpec, "pollingInterval" | "triggers">> = {},
  { wanted, ready, trouble, hpa }: Partial<Readiness> & { hpa?: Hpa },
): Promise<Row> {
  const { pollingInterval = Infinity, triggers = [] } = spec;
  const isJob = who.kind === SCALED_JOB.kind;
  const count = { replicas: wanted ?? replicasOf(hpa), ready, ...storedRange(who.kind, object) };
  const usesApi = !isJob && !triggers.every(isResourceTrigger);
  // A user who may not see the Lease learns only from the APIService that no replica runs.
  const fault =
    (usesApi || (isDown(server) && !server.leader) ? server.apiOutage : undefined) ?? server.noLeader;
  const { leftToKeda } = server;
  const verdict = stateOfScaled(object, count, {
    kind: who.kind,
    hpa,
    pods: trouble,
    outage: fault && { ...fault, stopsWaking: !server.leader },
    isLeftToKeda:
      leftToKeda.includes(who.namespace) || keda.some((each) => watches(each, who.namespace, leftToKeda)),
    pollMs: pollingInterval * 1000,
    now,
  });
  // Nothing is read for an object that is paused or refused, so status has only old values.
  const isRefused = conditionOf(object.status, "Ready")?.reason?.endsWith("CheckFailed");
  const polled =
    isRefused || (verdict.state === "Paused" && !hpa) ? { ...object, status: undefined } : object;
  const metrics = hpa
    ? valuesOfHpa(hpa, object, (metric) => triggerValue(polled, triggerIndexOf(metric)))
    : await valuesOfTriggers(polled, triggers, isJob ? "Job" : "pod");
  return { ...who, ...count, metrics, ...verdict };
}

async function hpaRow({ server, pods, served }: Survey, who: Named, hpa: Hpa): Promise<Row> {
  const find = (name: string): ExternalMetric | undefined =>
    served.get(objectKey(who.namespace, name.toLowerCase()));
  const {
    wanted = replicasOf(hpa),
    ready,
    trouble,
  } = (await pods.readiness(who.namespace, hpa.spec.scaleTargetRef)) ?? {};
  const count = { replicas: wanted, ready, min: hpa.spec.minReplicas ?? 1, max: hpa.spec.maxReplicas };
  const names = externalMetricNames(hpa);
  const metrics = names.flatMap((name) => find(name) ?? []);
  // An HPA whose metrics no ExternalMetric defines may be another adapter's.
  const fault = metrics.length > 0 || (isDown(server) && names.length > 0) ? server.apiOutage : undefined;
  return {
    ...who,
    ...count,
    metrics: valuesOfHpa(hpa, undefined, (metric) => storedValue(find(metric)?.status)),
    ...stateOfHpa(hpa, count, metrics, { outage: fault && { ...fault, stopsWaking: true }, pods: trouble }),
  };
}

async function rowOf(survey: Survey, { object, ...who }: Autoscaler): Promise<Row> {
  if (who.kind === HPA.kind) return hpaRow(survey, who, object as Hpa);
  if (who.kind === SCALED_OBJECT.kind) {
    const spec = scaledObjects.spec.safeParse(object.spec).data;
    const readiness = spec && (await survey.pods.readiness(who.namespace, spec.scaleTargetRef));
    return scaledRow(survey, who, object as ScaledJob, spec, {
      ...readiness,
      hpa: survey.hpas.get(object.metadata.uid),
    });
  }
  if (who.kind === SCALED_JOB.kind) {
    const wanted = survey.running && (survey.running.get(keyOf(object)) ?? 0);
    const pods = wanted ? await survey.pods.ofJobs(who.namespace, who.name, wanted) : { wanted };
    return scaledRow(survey, who, object as ScaledJob, scaledJobs.spec.safeParse(object.spec).data, pods);
  }
  const { status } = object as ExternalMetric;
  const metrics = [{ name: who.name, value: storedValue(status) }];
  return { ...who, metrics, ...(storedFailure(status) ?? { state: status ? "Active" : "Pending" }) };
}

async function runningJobs(scope: Scope): Promise<Survey["running"]> {
  const jobs = await scope.list<KubeObject>(JOB, { labelSelector: SCALED_JOB_LABEL });
  const running = new Map<string, number>();
  for (const { scaledJob, finished } of jobs?.map(jobFacts) ?? [])
    if (!finished) addTo(running, scaledJob, 1);
  return jobs && running;
}

/** `text` is NAME or KIND/NAME. Without it, every autoscaler that the flags select has a row. */
export async function fleetStatus(
  scope: Scope,
  text?: string,
  { selector, serverNamespace }: { selector?: string; serverNamespace?: string } = {},
): Promise<FleetStatus> {
  const { cluster } = scope;
  const [found, server] = await Promise.all([
    findAutoscalers(scope, text, selector),
    lookAtServer(cluster, { serverNamespace, takesAnyLease: true }),
  ]);
  const survey: Survey = {
    server,
    // Beside a KEDA that watches every namespace, no replica takes the Lease.
    keda: (server.noLeader && (await kedaOperators(cluster, undefined, []))) ?? [],
    pods: new PodSurvey(cluster, scope.namespace),
    hpas: new Map((await scope.list<Hpa>(HPA))?.map((hpa) => [controllerOf(hpa)?.uid, hpa])),
    served: new Map(
      (await scope.list<ExternalMetric>(EXTERNAL_METRIC))?.map((each) => [servedKeyOf(each), each]),
    ),
    running: found.some(({ kind }) => kind === SCALED_JOB.kind) ? await runningJobs(scope) : undefined,
    now: cluster.now(),
  };
  const rows = (await pLimit(16).map(found, (each) => rowOf(survey, each))).filter(
    ({ kind, state }) => kind !== EXTERNAL_METRIC.kind || state === "Failing" || text !== undefined,
  );
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  rows.sort(
    (a, b) =>
      Number(Boolean(b.impact)) - Number(Boolean(a.impact)) ||
      STATES.indexOf(a.state) - STATES.indexOf(b.state) ||
      byName(a.namespace, b.namespace) ||
      byName(a.name, b.name),
  );
  const outage = isDown(server)
    ? server.apiOutage
    : [server.apiOutage, server.noLeader].find(
        (each) => each && rows.some(({ cause }) => cause === each.cause),
      );
  return { rows, outage, isLeaderUnseen: !server.leases, now: survey.now };
}
