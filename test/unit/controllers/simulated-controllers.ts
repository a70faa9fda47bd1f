// The real controller runtime on a paused clock. The API server, its watches and the backends are stand-ins.
import { Counter } from "prom-client";
import { onTestFinished } from "vitest";
import { externalMetricReconciler } from "../../../src/controllers/external-metric.js";
import { Quotas } from "../../../src/controllers/quota/quotas.js";
import { quotaReconcilers } from "../../../src/controllers/quota/reconciler.js";
import { Controller } from "../../../src/controllers/runtime/controller.js";
import { EventRecorder } from "../../../src/controllers/runtime/events.js";
import { Gateway } from "../../../src/controllers/runtime/gateway.js";
import { JobWatcher } from "../../../src/controllers/scaled-job/job-watcher.js";
import { ScaledJobReconciler } from "../../../src/controllers/scaled-job/reconciler.js";
import { ApiError } from "../../../src/kube/errors.js";
import { Informer } from "../../../src/kube/informer.js";
import { EXTERNAL_METRIC, SCALED_JOB } from "../../../src/resources/kinds.js";
import { scaledJobs } from "../../../src/resources/scaled-job.js";
import { jobTemplate } from "../../lab/objects.js";
import { manualTelemetry } from "../api/fixtures.js";
import { fakeClock } from "../readings/simulation.js";

/**
 * `world.admit(call)` sees each write, and may wait or throw. `world.load` is each namespace's reading, and
 * `world.readMs` how long each trigger's read takes.
 */
export function simulateControllers({ prunes = [] } = {}) {
  const clock = fakeClock();
  const telemetry = { ...manualTelemetry(), clock };
  const stores = {
    scaledjobs: new Informer(),
    externalmetrics: new Informer(),
    scalingquotas: new Informer(),
  };
  const wholeJobs = new Map();
  const watched = {};
  const world = {
    clock,
    log: telemetry.lines,
    calls: [],
    events: [],
    changes: [],
    changed: [],
    load: {},
    readMs: [0],
    admit() {},
  };
  let version = 0;

  function store({ resource, namespace, name, body, query }) {
    if (resource === "events") return void (body.reason && world.events.push(body));
    if (query?.dryRun) return {};
    if (resource === "jobs" && name) return {};
    if (resource === "jobs") {
      const { informer, project } = watched.Job;
      if (informer.get(namespace, body.metadata.name)) throw new ApiError(409, "AlreadyExists", "taken");
      const creationTimestamp = new Date(clock.now()).toISOString();
      const job = { metadata: { ...body.metadata, creationTimestamp }, spec: body.spec };
      wholeJobs.set(`${namespace}/${job.metadata.name}`, job);
      informer.put(project(job));
      return {};
    }
    const before = stores[resource].get(namespace, name);
    if (body[0].value !== before.metadata.resourceVersion) throw new ApiError(409, "Conflict", "changed");
    const status = JSON.parse(JSON.stringify(body[1].value));
    for (const field of prunes) delete status[field];
    const after = { ...before, metadata: { ...before.metadata, resourceVersion: `${++version}` }, status };
    stores[resource].put(after);
    return after;
  }

  const partsOf = (path) => path.split("/namespaces/")[1].split("/");
  const client = {
    now: clock.now,
    async find(path) {
      const [namespace, resource, name] = partsOf(path);
      return resource === "jobs"
        ? wholeJobs.get(`${namespace}/${name}`)
        : stores[resource]?.get(namespace, name);
    },
    list: async (path, { query }) =>
      world
        .jobs(partsOf(path)[0])
        .filter(({ scaledJob }) => scaledJob.endsWith(`/${query.labelSelector.split("=")[1]}`)),
    async request(method, path, { body, query, beforeSend, timeoutMs, signal }) {
      beforeSend();
      const [namespace, resource, name] = partsOf(path);
      const isCreation = resource === "jobs" && !name && !query?.dryRun;
      const call = { method, namespace, resource, name, body, query, signal, isCreation, at: clock.now() };
      world.calls.push(call);
      await new Promise((resolve, reject) => {
        const cancel = clock.after(timeoutMs, () => reject(new ApiError(0, "Timeout", "no answer")));
        Promise.resolve(world.admit(call)).then(resolve, reject).finally(cancel);
      });
      return store(call);
    },
  };

  const readings = {
    catalog: {
      metricNames: { clashOf: () => undefined },
      async find({ resource }, namespace, name) {
        const triggers = world.readMs.map((_, index) => ({
          index,
          spec: { type: "fake" },
          metricName: `s${index}-fake`,
          target: 1,
          activation: 0,
          warnings: [],
          binding: { namespace, index },
        }));
        return { spec: stores[resource.plural].get(namespace, name).spec, triggers };
      },
    },
    schedules: { effectOn: async () => world.schedule, whyUnseen() {} },
    cache: {
      async poll({ namespace, index }) {
        if (world.readMs[index] > 0) await clock.sleep(world.readMs[index]);
        const value = index === 0 ? (world.load[namespace] ?? 0) : 0;
        return { series: [{ value, activity: value }], timestamp: clock.now(), arrivedAt: clock.now() };
      },
    },
  };
  const cluster = {
    stopped: new AbortController().signal,
    inform: ({ kind, project }) => (watched[kind.kind] = { informer: new Informer(), project }).informer,
  };
  const source = { store: ({ plural }) => stores[plural] ?? new Informer() };
  const gateway = new Gateway(client, false, telemetry);
  const tools = { gateway, events: new EventRecorder(gateway, telemetry), telemetry };
  const runs = new Counter({ name: "runs", help: "Runs.", labelNames: ["kind", "result"], registers: [] });
  const history = {
    record(_, object, change) {
      world.changed.push(object);
      world.changes.push(change);
    },
  };
  let controllers = [];
  const enqueue = ({ kind }, key) =>
    controllers[kinds.findIndex((each) => each.kind.kind === kind)]?.enqueue(key);
  const context = {
    manager: { enqueue },
    cluster,
    source,
    readings,
    quotas: new Quotas(source, enqueue),
    history,
    clock,
    clusterTime: clock.now,
  };
  const watcher = new JobWatcher(context);
  const externalMetrics = externalMetricReconciler(context);
  const kinds = [
    {
      kind: SCALED_JOB,
      watches: [watcher.jobs],
      reconcilerFor: () => new ScaledJobReconciler(context, watcher),
    },
    { kind: EXTERNAL_METRIC, reconcilerFor: () => externalMetrics },
    ...quotaReconcilers(context, () => true),
  ];
  let endTerm = () => {};
  onTestFinished(() => endTerm());

  /** A new term, with nothing remembered of any object. */
  world.restart = () => {
    endTerm();
    const term = new AbortController();
    const started = kinds.map(
      (each) => new Controller({ ...each, objects: source.store(each.kind) }, tools, runs),
    );
    const whyClosed = () => (term.signal.aborted ? "the term has ended" : undefined);
    controllers = started;
    for (const controller of started) controller.start(() => ({ signal: term.signal, whyClosed }));
    endTerm = () => {
      term.abort();
      for (const controller of started) void controller.stop();
    };
  };
  world.restart();

  function put(plural, namespace, name, spec, annotations) {
    const before = stores[plural].get(namespace, name);
    const generation = (before?.metadata.generation ?? 0) + 1;
    const metadata = {
      namespace,
      name,
      uid: `${plural}-${namespace}-${name}`,
      generation,
      annotations,
      resourceVersion: `${++version}`,
    };
    stores[plural].put({ metadata, spec, status: before?.status });
  }
  const status = (namespace, name = "work", plural = "scaledjobs") =>
    stores[plural].get(namespace, name).status;
  return Object.assign(world, {
    apply: (namespace, spec, name = "work", annotations = undefined) =>
      put(
        "scaledjobs",
        namespace,
        name,
        scaledJobs.spec.parse({ jobTargetRef: jobTemplate(), triggers: [{ type: "fake" }], ...spec }),
        annotations,
      ),
    applyQuota: (namespace, spec) => put("scalingquotas", namespace, "gpus", { selector: {}, ...spec }),
    finish: (job) => watched.Job.informer.put({ ...job, finished: { as: "Complete", at: clock.now() } }),
    specOf: ({ metadata }) => wholeJobs.get(`${metadata.namespace}/${metadata.name}`).spec,
    applyMetric: (namespace) => put("externalmetrics", namespace, "work", {}),
    status,
    condition: (type, ...object) => status(...object)?.conditions.find((each) => each.type === type),
    jobs: (namespace) =>
      watched.Job.informer.values().filter(({ metadata }) => metadata.namespace === namespace),
    creations: () => world.calls.filter(({ isCreation }) => isCreation),
  });
}
