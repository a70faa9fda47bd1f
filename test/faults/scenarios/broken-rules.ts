import { expect, vi } from "vitest";
import { until } from "../../lab/wait.js";
import { bundleMutant } from "../mutant.js";
import { RULES } from "../observer.js";
import { freezeInMidBatch } from "./replicas.js";

/** Lets a broken build lead. It leaves the workloads in disorder, so it comes last. */
export async function brokenRules(world) {
  const [first, second] = world.replicas;
  const broken = new Set();
  const untilBroken = (rules) =>
    until("the observer has noticed", () => {
      for (const { rule } of world.observer.takeViolations()) broken.add(rule);
      expect([...broken]).toEqual(expect.arrayContaining(rules));
      return true;
    });

  const [mutant] = await Promise.all([bundleMutant(), first.retire(), second.retire()]);
  expect(world.observer.takeViolations()).toEqual([]);
  vi.stubEnv("LAB_BUNDLE", mutant);
  await first.revive().finally(vi.unstubAllEnvs);
  await untilBroken([RULES.lostJob, RULES.rescale, RULES.leak]);
  await Promise.all([second.revive(), untilBroken([RULES.extraJob, RULES.staleValue])]);

  await freezeInMidBatch(world, first);
  await until("the sound replica leads", () => second.isLeader());
  first.process.signal("SIGCONT");
  await untilBroken(Object.values(RULES));
}
