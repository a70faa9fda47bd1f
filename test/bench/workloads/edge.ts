// A schedule's floor wakes many sleeping ScaledObjects at one instant. The API server's rate of writes bounds that.
import { scalingSchedule } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { figure, median } from "../figures.js";
import { sleepingObject, startFleet, startPolling } from "../polls.js";

/** From the edge until each Deployment's count was seen to change, in seconds. */
async function wakeAtOnce(count) {
  const { cluster } = await startPolling(await startFleet(sleepingObject, count, 30));
  const wokenAt = new Map();
  await cluster.watch("Deployment", "default", ({ object: { metadata, spec } }) => {
    if (spec.replicas > 0 && !wokenAt.has(metadata.name)) wokenAt.set(metadata.name, Date.now());
  });
  // Time for the status that announces the window to be written first.
  const edge = Math.ceil(Date.now() / 1000 + 3 + count / 100) * 1000;
  const [from, hourLater] = [edge, edge + 3_600_000].map((time) => new Date(time).toISOString());
  await cluster.apply(scalingSchedule("hours", [{ name: "day", from, until: hourLater, minReplicas: 2 }]));
  await until("each has woken", () => wokenAt.size === count, { timeout: 120_000 });
  await cluster.stop();
  return [...wokenAt.values()].map((time) => (time - edge) / 1000);
}

export default async function () {
  const [few, many] = [await wakeAtOnce(100), await wakeAtOnce(1_000)];
  const seconds = { unit: "s", digits: 1 };
  return [
    figure("100 at once: until the last has woken", Math.max(...few), { ...seconds, atMost: 2 }),
    figure("1,000 at once: until half have woken", median(many), seconds),
    figure("1,000 at once: until the last has woken", Math.max(...many), seconds),
  ];
}
