// One change of demand in a quota of 1,000 members, through the real reconciler with no API server behind it.
import { Quotas } from "../../../src/controllers/quota/quotas.js";
import { quotaReconcilers } from "../../../src/controllers/quota/reconciler.js";
import { Informer } from "../../../src/kube/informer.js";
import { SCALED_JOB, SCALED_OBJECT, SCALING_QUOTA } from "../../../src/resources/kinds.js";
import { scalingQuota } from "../../lab/objects.js";
import { figure } from "../figures.js";

const MEMBERS = 1_000;

export default async function measure() {
  const stores = {};
  const source = { store: ({ kind }) => (stores[kind] ??= new Informer()) };
  let runs = 0;
  const quotas = new Quotas(source, () => runs++);
  const context = {
    source,
    quotas,
    manager: { enqueue() {} },
    clock: { after: (_, callback) => (queueMicrotask(callback), () => {}) },
    cluster: { stopped: new AbortController().signal },
  };
  const reconciler = quotaReconcilers(context, () => true)[0].reconcilerFor("ml/gpus");
  quotas.confirmed.add("ml/gpus");

  for (let index = 0; index < MEMBERS; index++) {
    const kind = index % 2 ? SCALED_JOB : SCALED_OBJECT;
    const annotations = {
      "plimsoll.dev/priority": `${index % 3}`,
      "plimsoll.dev/replica-cost": `${1 + (index % 4)}`,
    };
    source.store(kind).put({ metadata: { namespace: "ml", name: `m${index}`, annotations } });
    const needs = { has: 0, holds: 0, pinned: 0, minimum: 0, wants: 1 + (index % 100), hasWork: true };
    quotas.claims.set(`${kind.kind} ml/m${index}`, { needs, quotas: [{ key: "ml/gpus" }] });
  }
  const writer = {
    kind: SCALING_QUOTA,
    object: { ...scalingQuota("gpus", 50_000), metadata: { namespace: "ml", name: "gpus" } },
    setStatus: async (status) =>
      source.store(SCALING_QUOTA).put((writer.object = { ...writer.object, status })),
  };
  async function timed() {
    const startedAt = performance.now();
    await reconciler.reconcile(writer);
    return performance.now() - startedAt;
  }

  await timed();
  runs = 0;
  const times = [];
  for (const { needs } of [...quotas.claims.values()].slice(0, 51)) {
    needs.wants = 0;
    times.push(await timed());
  }
  times.sort((a, b) => a - b);
  return [
    figure("a change among 1,000 members: median", times[25], { unit: "ms", digits: 1, atMost: 50 }),
    figure("the same, slowest of 51", times[50], { unit: "ms", digits: 1 }),
    figure("members run per change", runs / times.length, { digits: 1 }),
    figure("the quota's status", JSON.stringify(writer.object.status).length / 1024, { unit: "KiB" }),
  ];
}
