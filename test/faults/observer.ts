// Judges the safety rules from outside: by the administrator's watches, the backend's true values and the calls
// that pass the proxies. It shares no code with the product, and reads none of its metrics.

export const RULES = {
  exit: "no exit",
  lostJob: "no running Job lost",
  extraJob: "no Job beyond the formula",
  rescale: "no replica change without a cause",
  staleValue: "no value older than its bound",
  staleWrite: "no write by a former leader",
  leak: "no secret in logs, status, Events or answers",
};

/** A reading is served for 5 s after a read of up to 3 s. The rest is for acting on it, on a busy machine. */
const JOB_CAUSE_MS = 12_000;
/** The HPA adds its period and its stabilization window. */
const RESCALE_CAUSE_MS = 20_000;
/** Replicas learn the cluster's time from a header that counts whole seconds. */
const CLOCK_TOLERANCE_MS = 3_000;
const LEADER_ONLY =
  /^(jobs|deployments|horizontalpodautoscalers|scaledobjects|scaledjobs|externalmetrics|events)$/;

export const isFinished = ({ status }) =>
  Boolean(
    status?.conditions?.some(({ type, status }) => status === "True" && /^(Complete|Failed)$/.test(type)),
  );

const isWrite = ({ verb }) => !/^(GET|LIST|WATCH)$/.test(verb);
const ownerOf = (job) => job.metadata.labels["scaledjob.keda.sh/name"];

/** Every workload here has one trigger, with its own name as the query and a target of 1. */
export async function startObserver(cluster, namespace, backend) {
  const violations = [];
  const secrets = new Set();
  const processes = new Map();
  const retired = new Set();
  const cooldownsMs = new Map();
  const deployments = new Map();
  const running = new Map();
  let leaseHolder;

  const report = (rule, detail) => violations.push({ rule, detail, at: new Date().toISOString() });

  function valuesSince(query, time) {
    const history = backend.history(query);
    return history.slice(history.findLastIndex(({ from }) => from <= time)).map(({ value }) => value);
  }

  function searchForSecrets(where, text) {
    for (const secret of secrets)
      if (text.includes(secret)) report(RULES.leak, `${where} holds ${secret.slice(0, 12)}`);
  }

  function judgeNewJob({ metadata }, owner) {
    const allowed = Math.max(...valuesSince(owner, Date.parse(metadata.creationTimestamp) - JOB_CAUSE_MS));
    const count = [...running.values()].filter((each) => each === owner).length;
    if (count > allowed)
      report(RULES.extraJob, `${metadata.name} makes ${count}, where ${allowed} were wanted`);
  }

  function onJob({ type, object: job }) {
    const { uid, name, deletionTimestamp } = job.metadata;
    const owner = ownerOf(job);
    if (isFinished(job)) {
      running.delete(uid);
    } else if (type === "DELETED" || deletionTimestamp) {
      if (running.delete(uid) && !retired.has(owner)) report(RULES.lostJob, `${name} was deleted`);
    } else if (type === "ADDED") {
      running.set(uid, owner);
      // After a relist, the Jobs that finished meanwhile may come later in the same batch.
      setImmediate(judgeNewJob, job, owner);
    }
  }

  function hasCause(name, { replicas: from, awakeSince }, to) {
    const recent = valuesSince(name, Date.now() - RESCALE_CAUSE_MS);
    if (to > from) return recent.some((value) => value >= to);
    if (to > 0) return recent.some((value) => value <= to);
    const history = backend.history(name);
    const woken = history.findLastIndex(({ value, from }) => value > 0 && from <= awakeSince);
    const idle = history.slice(woken + 1).find(({ value }) => value === 0);
    return recent.includes(0) && Date.now() - idle?.from > cooldownsMs.get(name) - CLOCK_TOLERANCE_MS;
  }

  function onDeployment({ type, object: { metadata, spec } }) {
    const { uid, name } = metadata;
    const before = deployments.get(uid);
    if (type === "DELETED") return deployments.delete(uid);
    if (before?.replicas === spec.replicas) return;
    if (before && !hasCause(name, before, spec.replicas))
      report(RULES.rescale, `${name} went from ${before.replicas} to ${spec.replicas}`);
    deployments.set(uid, {
      replicas: spec.replicas,
      awakeSince: before?.replicas ? before.awakeSince : Date.now(),
    });
  }

  function onDescribed({ object }) {
    searchForSecrets(`${object.kind} ${object.metadata.name}`, JSON.stringify(object));
    if (object.spec?.scaleTargetRef && object.spec.triggers)
      cooldownsMs.set(object.metadata.name, object.spec.cooldownPeriod * 1000);
  }

  await Promise.all([
    cluster.watch("Job", namespace, onJob),
    cluster.watch("Deployment", namespace, onDeployment),
    ...["ScaledObject", "ScaledJob", "ExternalMetric", "hpa", "Event"].map((kind) =>
      cluster.watch(kind, namespace, onDescribed),
    ),
  ]);

  return {
    keepSecret: (secret) => secrets.add(secret),
    /** Says that a user is deleting the ScaledJob, which takes its Jobs with it. */
    retire: (scaledJob) => retired.add(scaledJob),
    /** Returns a function to call before the process is stopped on purpose. */
    follow(name, process) {
      let expected = false;
      processes.set(process, { name, searched: 0 });
      void process.exited.then(({ code, signal }) => {
        if (!expected)
          report(RULES.exit, `${name} ended with ${code ?? signal}: ${process.output.slice(-500)}`);
      });
      return () => (expected = true);
    },
    /** For one replica's proxy. */
    witness: (name) => ({
      onCall(call) {
        if (isWrite(call) && LEADER_ONLY.test(call.resource) && leaseHolder !== name)
          report(RULES.staleWrite, `${name} sent ${call.verb} ${call.url.pathname} while ${leaseHolder} led`);
      },
      onAnswer(call, status) {
        if (isWrite(call) && call.resource === "leases" && status < 300) leaseHolder = name;
      },
    }),
    /** An answer to the query `clock`. */
    onAnswer({ replica, sentAt, body, value }, boundMs) {
      searchForSecrets(`an answer of ${replica}`, JSON.stringify(body ?? ""));
      if (sentAt - value > boundMs)
        report(RULES.staleValue, `${replica} served a value that was ${sentAt - value} ms old`);
    },
    /** Those since the last call. */
    takeViolations() {
      for (const [{ output }, log] of processes) {
        searchForSecrets(`the log of ${log.name}`, output.slice(log.searched));
        log.searched = output.lastIndexOf("\n") + 1;
      }
      return violations.splice(0);
    },
  };
}
