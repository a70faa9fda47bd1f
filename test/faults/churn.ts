// Objects of each kind come, change and go, and Jobs finish and are replaced, whatever else is going on.
import { setTimeout as delay } from "node:timers/promises";
import { credentials, deployment, externalMetric, scaledJob, scaledObject } from "../lab/objects.js";
import { until } from "../lab/wait.js";
import { isFinished } from "./observer.js";
import { seededRandom } from "./random.js";

const LANES = 3;

export const KINDS = [
  (name, trigger) => [externalMetric(name, trigger)],
  (name, trigger) => [scaledObject(name, [trigger]), deployment(name, 0)],
  (name, trigger) => [scaledJob(name, [trigger])],
];

/** The API server may be restarting. */
const persistently = (what, action) =>
  until(what, () => action().then(() => true), { interval: 1_000, timeout: 120_000 });

/** There is no kubelet, so this ends the pod, and the real Job controller does the rest. */
export function finishJob({ space }, { metadata: { name } }) {
  return until(
    `the Job ${name} has finished`,
    async () => {
      const job = await space.get("Job", name);
      if (!job || isFinished(job)) return true;
      for (const pod of await space.list("Pod", `job-name=${name}`))
        await space.patch("Pod", pod.metadata.name, { status: { phase: "Succeeded" } }, "status");
      return false;
    },
    { interval: 1_000, timeout: 120_000 },
  );
}

/** Returns a function that stops it, and resolves with the counts of what it did. */
export function startChurn(world) {
  const { space, backend, observer, replicas } = world;
  const done = { definitions: 0, finishedJobs: 0 };
  let stopped = false;

  async function liveAndDie(name, random) {
    const kind = random.pick(KINDS);
    // A header of its own gives each version a backend client of its own.
    function define(version) {
      const { type, metadata } = world.trigger(name);
      return kind(name, {
        type,
        metadata: { ...metadata, customHeaders: `x-version=${name}-${version}` },
        authenticationRef: { name },
      });
    }
    const objects = [...define(1), ...credentials(name, { bearerToken: world.token })];
    backend.set(name, random.between(0, 2));
    for (const version of [objects, define(2).slice(0, 1)]) {
      await persistently(`${name} is applied`, () => space.apply(version));
      await delay(random.between(500, 3_000));
      // Any answer will do, and a frozen replica gives none.
      for (const replica of replicas) replica.query(space.namespace, name).catch(() => {});
    }
    observer.retire(name);
    for (const { kind } of objects) await persistently(`${name} is removed`, () => space.remove(kind, name));
    done.definitions++;
  }

  async function churnDefinitions(_, lane) {
    const random = seededRandom(`churn ${lane}`);
    for (let turn = 0; !stopped; turn++) await liveAndDie(`churn-${lane}-${turn}`, random);
  }

  async function turnOverJobs() {
    backend.set("turnover", 2);
    await persistently("turnover is applied", () =>
      space.apply(scaledJob("turnover", [world.trigger("turnover")], { successfulJobsHistoryLimit: 3 })),
    );
    while (!stopped) {
      const [job] = await until("Jobs can be listed", () => world.runningJobs("turnover"));
      if (job) await finishJob(world, job).then(() => done.finishedJobs++);
      await delay(2_000);
    }
  }

  const ended = Promise.all([turnOverJobs(), ...Array.from({ length: LANES }, churnDefinitions)]);
  return async () => {
    stopped = true;
    await ended;
    return done;
  };
}
