// Jobs as a kubelet would leave them, and a record of every Job that ever existed.
import { until } from "./wait.js";

export const isFinished = (job) =>
  job.status?.conditions?.some(
    ({ type, status }) => ["Complete", "Failed"].includes(type) && status === "True",
  ) ?? false;

export const uidsOf = (jobs) => jobs.map(({ metadata }) => metadata.uid).sort();

export async function watchJobs(cluster, space) {
  const current = new Map();
  const record = { everSeen: new Set(), deleted: [], mostAtOnce: 0, jobs: () => [...current.values()] };
  record.running = () => record.jobs().filter((job) => !isFinished(job));
  record.untilRunning = (count, fits = () => true) =>
    until(`${count} Jobs are running`, () => {
      if (record.running().length === count && record.running().every(fits)) return record.running();
      throw new Error(`there are ${record.running().length}`);
    });
  await cluster.watch("Job", space.namespace, ({ type, object }) => {
    record.everSeen.add(object.metadata.uid);
    if (type === "DELETED") {
      current.delete(object.metadata.uid);
      record.deleted.push(object.metadata.name);
    } else {
      current.set(object.metadata.uid, object);
    }
    record.mostAtOnce = Math.max(record.mostAtOnce, record.running().length);
  });
  return record;
}

export async function setPodStatus(space, job, status) {
  const pod = await until(
    "the Job has a pod",
    async () => (await space.list("Pod", `job-name=${job.metadata.name}`))[0],
  );
  await space.patch("Pod", pod.metadata.name, { status }, "status");
}

/** `phase` is Succeeded or Failed. */
export async function finishJob(space, job, phase) {
  await setPodStatus(space, job, { phase });
  await until("the Job has finished", async () => {
    const now = await space.get("Job", job.metadata.name);
    return !now || isFinished(now);
  });
}
