// The watches are stand-ins: stores that the test fills.
import { expect, test } from "vitest";
import { JobWatcher } from "../../../src/controllers/scaled-job/job-watcher.js";
import { Store } from "../../../src/kube/store.js";
import { jobTemplate } from "../../lab/objects.js";

const scaledJob = { metadata: { name: "work", namespace: "shop", uid: "abcdef-1" } };
const job = (number) => ({
  metadata: {
    name: `work-abcdef-${number}`,
    namespace: "shop",
    labels: { "scaledjob.keda.sh/name": "work" },
    annotations: { note: "bulky" },
  },
  spec: jobTemplate({ image: "bulky" }),
});

function watching() {
  const watches = {};
  const scaledJobs = new Store();
  scaledJobs.put(scaledJob);
  const inform = (options) => {
    watches[options.kind.kind] = options;
    return Object.assign(new Store(), { current: () => true });
  };
  const taker = new JobWatcher({
    cluster: { inform },
    source: { store: () => scaledJobs },
    clock: { monotonic: () => 0 },
    quotas: { hasMember: () => false },
  });
  return { taker, watches, add: (number) => taker.jobs.put(watches.Job.project(job(number))) };
}

test("only labelled Jobs and pods are watched, and neither keeps its spec or annotations", () => {
  const { Job, Pod } = watching().watches;
  for (const { labelSelector, project } of [Job, Pod]) {
    expect(labelSelector).toBe("scaledjob.keda.sh/name");
    expect(JSON.stringify(project(job(1)))).not.toContain("bulky");
  }
});

test("the number of a deleted Job is private until status has it, and then any process goes on from it", () => {
  const { taker, add } = watching();
  [1, 2].forEach(add);
  expect(taker.snapshot(scaledJob)).toMatchObject({ sequence: 2, isSequencePrivate: false });
  taker.jobs.remove(job(2));
  expect(taker.snapshot(scaledJob)).toMatchObject({ sequence: 2, isSequencePrivate: true });

  const recorded = { ...scaledJob, status: { lastJobNumber: 2 } };
  for (const each of [taker, watching().taker])
    expect(each.snapshot(recorded)).toMatchObject({ sequence: 2, isSequencePrivate: false });
});
