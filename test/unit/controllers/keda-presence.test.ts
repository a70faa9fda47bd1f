import { expect, test } from "vitest";
import { KedaPresence } from "../../../src/controllers/runtime/keda-presence.js";
import { named, scriptedCluster } from "../kube/scripted-client.js";

const KEY = "shop/operator.keda.sh";

const lease = (renewal, holderIdentity = "keda") =>
  named("operator.keda.sh", `${renewal}`, {
    spec: { holderIdentity, leaseDurationSeconds: 15, renewTime: `time ${renewal}` },
  });

async function seeing(leases) {
  const { cluster, api, clock } = scriptedCluster();
  const keda = new KedaPresence(cluster, clock);
  expect(keda.known).toBe(false);
  await api.sync(leases);
  expect(keda.known).toBe(true);
  return { keda, api, clock };
}

test("a Lease counts for its duration from each change that is seen", async () => {
  const { keda, api, clock } = await seeing([lease(1)]);
  await clock.advance(14_000);
  expect(keda.activeLease).toBe(KEY);
  await api.last().send("MODIFIED", lease(2));
  await clock.advance(14_999);
  expect(keda.activeLease).toBe(KEY);
  await clock.advance(1);
  expect(keda.activeLease).toBeUndefined();
  await api.last().send("MODIFIED", lease(3));
  expect(keda.activeLease).toBe(KEY);
});

test.for([
  ["released", "MODIFIED", lease(2, "")],
  ["deleted", "DELETED", lease(2)],
])("a Lease that is %s counts no longer", async ([, type, object]) => {
  const { keda, api } = await seeing([lease(1)]);
  await api.last().send(type, object);
  expect(keda.activeLease).toBeUndefined();
});

test("an outage does not pass for KEDA's departure", async () => {
  const { keda, api, clock } = await seeing([lease(1)]);
  api.reachable = false;
  for (let second = 0; second < 60; second++) {
    await clock.advance(1_000);
    expect(keda.activeLease).toBe(KEY);
  }
  api.reachable = true;
  await clock.advance(3_000);
  await api.last().open();
  expect([keda.known, keda.activeLease]).toEqual([true, KEY]);
  await clock.advance(15_000);
  expect(keda.activeLease).toBeUndefined();
});

test("an outage does not bring a lapsed Lease back", async () => {
  const { keda, api, clock } = await seeing([lease(1)]);
  await clock.advance(15_000);
  api.reachable = false;
  await clock.advance(3_000);
  expect([keda.known, keda.activeLease]).toEqual([false, undefined]);
});
