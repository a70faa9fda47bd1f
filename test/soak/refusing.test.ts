// With the shipped defaults. The silent outages have a file, and so a cluster, of their own, to run side by side.
import { test } from "vitest";
import { floods } from "../faults/scenarios/clients.js";
import { missingCrdAndRule, rollingRestart } from "../faults/scenarios/replicas.js";
import { useWorld } from "../faults/world.js";
import { testOutages } from "./long-outage.js";
import { record } from "./record.js";

// The lab would set it to 0.
const world = useWorld(["--shutdown-delay=5s"]);

testOutages(world, "refuse");

test("floods that overflow every cache leave the heap flat", async () =>
  record("floods", await floods(world, { count: 5_000 })));

test("a missing CRD and a missing RBAC rule are named, and picked up when added", () =>
  missingCrdAndRule(world));

test.for([1, 2, 3])("rolling restart %i fails no query", async () =>
  record("rolling restart", await rollingRestart(world)),
);
