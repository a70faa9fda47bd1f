// As many schedule windows and cron triggers as the limits allow, over every time zone.
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { peakRssMiB } from "../bench/usage.js";
import { MOST_MIB } from "../faults/beside-healthy.js";
import { startCluster } from "../lab/cluster.js";
import { openNamespace } from "../lab/namespace.js";
import { deployment, scaledObject, scalingSchedule } from "../lab/objects.js";
import { untilRuns } from "../lab/replica.js";

const METER = fileURLToPath(new URL("../faults/thread-meter.js", import.meta.url));
const ZONES = Intl.supportedValuesOf("timeZone");
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** No two are alike, so nothing can be shared between them. */
const hours = (n) => ({
  timezone: ZONES[n % ZONES.length],
  start: `${n % 60} ${Math.floor(n / 60) % 12} * * 1-5`,
  end: `${n % 59} ${12 + (n % 12)} * * 1-5`,
});

test("100 schedules of 50 windows and 30 ScaledObjects of 100 cron triggers stay within bounds, also after a restart", async ({
  annotate,
}) => {
  const cluster = await startCluster({ controllers: [] });
  const replica = await cluster.startPlimsoll({ nodeArgs: ["--import", METER] });
  const space = await openNamespace(cluster, "windows");
  for (let n = 0; n < 100; n++)
    await space.apply(
      scalingSchedule(
        `s${n}`,
        times(50, (w) => ({ name: `w${w}`, minReplicas: 1, ...hours(n * 50 + w) })),
      ),
    );
  for (let n = 0; n < 30; n++) {
    const triggers = times(100, (t) => ({
      type: "cron",
      metadata: { ...hours(n * 100 + t), desiredReplicas: "1" },
    }));
    await space.apply(deployment(`app${n}`), scaledObject(`app${n}`, triggers, { pollingInterval: 5 }));
  }

  async function measure() {
    await untilRuns(replica, "ScaledObject", 3, 30);
    await space.untilCondition("ScaledObject", "app29", "Ready", { status: "True" });
    await space.untilCondition("ScalingSchedule", "s99", "Ready", { status: "True" });
    const held = replica.logs().match(/(?<=^held )\d+/gm);
    return { peakMiB: Math.round(peakRssMiB(replica.process)), heldMs: Math.max(...held.map(Number)) };
  }

  const first = await measure();
  await replica.restart();
  const second = await measure();
  await annotate(JSON.stringify([first, second]));
  for (const { peakMiB, heldMs } of [first, second]) {
    expect.soft(peakMiB).toBeLessThan(MOST_MIB);
    expect.soft(heldMs).toBeLessThan(200);
  }
});
