// The quick run of every fault, with a short Lease and short outages. test/soak has the long one.
import { test } from "vitest";
import { seededRandom } from "../faults/random.js";
import { MISBEHAVIOURS } from "../faults/backend.js";
import { badBackends } from "../faults/scenarios/backends.js";
import { brokenRules } from "../faults/scenarios/broken-rules.js";
import { floods, slowAndHugeClients } from "../faults/scenarios/clients.js";
import { absentAtStart, apiServerRestart, outage } from "../faults/scenarios/outages.js";
import { frozenLeader, missingCrdAndRule, rollingRestart } from "../faults/scenarios/replicas.js";
import { tenantPosesAsKeda } from "../faults/scenarios/tenant-leases.js";
import {
  compaction,
  laggingJobWatch,
  listFailsOnPageTwo,
  spoiledWorkloadWatch,
  throttling,
  watchCutMidEvent,
} from "../faults/scenarios/watches.js";
import { SHORT_LEASE, useWorld } from "../faults/world.js";

const world = useWorld([...SHORT_LEASE, "--shutdown-delay=1s"]);

// Longer than the Lease, and than a verdict on a caller.
const durationMs = 11_000;

test("a leader that is frozen past its Lease writes nothing more, on skewed clocks", () =>
  frozenLeader(world));

test("a list that fails on page two changes nothing", () => listFailsOnPageTwo(world));

test.for(["refuse", "silence"])(
  "an API server outage (%s) is ridden out, also by a replica that starts in it",
  (how) =>
    Promise.all([outage(world, { how, durationMs }), absentAtStart(world, { how, durationMs: 7_000 })]),
);

test("a deletion is seen although its event was compacted away", () => compaction(world));

test("a deletion is seen although its event was cut in half", () => watchCutMidEvent(world));

test("a lagging watch doubles no Job", () => laggingJobWatch(world));

test("a workload wakes and sleeps while the watch on its kind lags, and while that is refused", () =>
  spoiledWorkloadWatch(world));

test("429s are met with backoff", () => throttling(world, { durationMs: 2_000 }));

test("bad backends, slow clients, huge headers and floods leave healthy metrics alone", () =>
  Promise.all([
    badBackends(world, { how: seededRandom("backends").pick(Object.keys(MISBEHAVIOURS)), durationMs: 0 }),
    slowAndHugeClients(world),
    floods(world, { count: 100 }),
  ]));

test("a missing CRD and a missing RBAC rule are named, and picked up when added", () =>
  missingCrdAndRule(world));

test("a tenant that poses as KEDA stops only its own namespace", () => tenantPosesAsKeda(world));

test("a rolling restart fails no query", () => rollingRestart(world));

test("scaling resumes after kube-apiserver restarts", () => apiServerRestart(world));

test("the observer notices each rule that a broken build breaks", () => brokenRules(world));
