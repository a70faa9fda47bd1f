import { text } from "node:stream/consumers";
import { Counter, Registry } from "prom-client";
import { expect, test } from "vitest";
import { exposition } from "../../../src/telemetry/exposition.js";
import { registerScraped } from "../../../src/telemetry/scraped.js";

const linesOf = (all) => all.split("\n").filter(Boolean).sort();

function registryWith(points) {
  const registry = new Registry();
  new Counter({ name: "plain_total", help: "A counter.", registers: [registry] }).inc(2);
  registerScraped(registry, {
    name: "scraped_total",
    help: "Worked out.",
    type: "counter",
    points: () => points,
  });
  return registry;
}

test("gives the lines that prom-client would, whatever a label holds", async () => {
  const registry = registryWith([
    { labels: {}, value: 0.5 },
    { labels: { name: 'a"b\\c\nd$&', index: 3 }, value: 1e21 },
  ]);
  expect(linesOf(await text(await exposition(registry)))).toEqual(linesOf(await registry.metrics()));
});

test("lets other work run between the parts of a long metric", async () => {
  const registry = registryWith(Array.from({ length: 5_000 }, (_, value) => ({ labels: { value }, value })));
  const parts = await exposition(registry);
  let ran = false;
  setImmediate(() => (ran = true));
  expect(linesOf(await text(parts))).toHaveLength(5_005);
  expect(ran).toBe(true);
});

test("lets other work run between two groups of metrics, and not within one", async () => {
  const registry = new Registry();
  let ran = 0;
  const points = () => (setImmediate(() => (ran = 1)), [{ labels: {}, value: ran }]);
  for (const [name, group] of Object.entries({ a: "one", b: "one", c: "two" }))
    registerScraped(registry, { name, help: "Slow.", group, points });
  expect((await text(await exposition(registry))).match(/^\w \d$/gm)).toEqual(["a 0", "b 0", "c 1"]);
});
