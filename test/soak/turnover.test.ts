// The random mix churns too slowly to fill the bounded caches, whose growth would hide a small leak.
import { expect, test } from "vitest";
import { startBackend } from "../faults/backend.js";
import { KINDS } from "../faults/churn.js";
import { PRELOAD, usageOf } from "../faults/usage.js";
import { startCluster } from "../lab/cluster.js";
import { openNamespace } from "../lab/namespace.js";
import { credentials, prometheusTrigger } from "../lab/objects.js";
import { until } from "../lab/wait.js";
import { record } from "./record.js";

const LANES = 12;
const PER_WAVE = 3_000;
const MOST_BYTES_PER_DEFINITION = 100;

test("once the caches are full, definitions that come and go leave nothing in the heap", async () => {
  const [cluster, backend] = await Promise.all([
    startCluster({ controllers: ["garbagecollector"] }),
    startBackend("token"),
  ]);
  const replica = await cluster.startPlimsoll({
    args: ["--auth-outage-grace=10s"],
    env: { FAULT_CLOCK_SKEW_MS: "0" },
    nodeArgs: PRELOAD,
  });
  const space = await openNamespace(cluster, "turnover");
  let born = 0;

  async function liveAndDie(number) {
    const name = `brief-${number}`;
    const metadata = { authModes: "bearer", customHeaders: `x-name=${name}` };
    const trigger = { ...prometheusTrigger(backend, "idle", "1", metadata), authenticationRef: { name } };
    const objects = KINDS[number % KINDS.length](name, trigger);
    const secrets = credentials(name, { bearerToken: "token" });
    await space.apply(secrets, objects.toReversed());
    await space.untilCondition(objects[0].kind, name, "Ready", { status: "True" });
    await replica.query(space.namespace, name);
    for (const { kind } of [...objects, ...secrets]) await space.remove(kind, name);
  }

  async function wave() {
    const last = born + PER_WAVE;
    await Promise.all(
      Array.from({ length: LANES }, async () => {
        while (born < last) await liveAndDie(born++);
      }),
    );
    await until(
      "every client has closed",
      async () => (await replica.sample("plimsoll_backend_clients")) === 0,
    );
    const { heapMiB, codeMiB } = await usageOf(replica);
    return heapMiB - codeMiB;
  }

  const dataMiB = [await wave(), await wave(), await wave()];
  record("turnover", { definitions: born, dataMiB });
  expect(((dataMiB[2] - dataMiB[1]) * 2 ** 20) / PER_WAVE).toBeLessThan(MOST_BYTES_PER_DEFINITION);
});
