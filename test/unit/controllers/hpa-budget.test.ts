import { expect, test } from "vitest";
import { ByteBudget } from "../../../src/base/byte-budget.js";
import { watchHpas } from "../../../src/controllers/scaled-object/hpas.js";
import { Informer } from "../../../src/kube/informer.js";
import { hpa } from "../../lab/objects.js";

/** A watch on HPAs with room for 1 MiB of them. */
function watching() {
  const informer = new Informer();
  let project;
  let version = 0;
  watchHpas({
    cluster: { inform: (options) => (({ project } = options), informer) },
    source: { budget: new ByteBudget(1.5 * 2 ** 20) },
  });
  return {
    informer,
    put(namespace, name, kibibytes, resourceVersion = `${++version}`) {
      const object = hpa(name, "x".repeat(kibibytes * 1024), "1");
      informer.put(project({ ...object, metadata: { namespace, name, resourceVersion } }));
    },
    whole: () => informer.values().flatMap(({ metadata, spec }) => (spec.metrics ? metadata.namespace : [])),
  };
}

test("past the budget, the namespace that holds the most has its HPAs kept without their metrics", () => {
  const { informer, put, whole } = watching();
  for (let index = 0; index < 50; index++) put("greedy", `app-${index}`, 300);
  expect(whole()).toEqual(["greedy", "greedy", "greedy"]);
  put("shop", "app", 300);
  expect(whole()).toEqual(["greedy", "greedy", "shop"]);
  // Admission still finds it by its workload.
  expect(informer.get("greedy", "app-49")).toMatchObject({
    isPartial: true,
    spec: { scaleTargetRef: { name: "app-49" } },
  });
});

test("a new version takes the place of the old, and a deletion makes room", () => {
  const { informer, put, whole } = watching();
  for (let version = 0; version < 5; version++) put("shop", "app", 900);
  expect(whole()).toEqual(["shop"]);
  informer.remove(informer.get("shop", "app"));
  put("shop", "other", 900);
  expect(whole()).toEqual(["shop"]);
});

test("an HPA that a new list shows unchanged can still be stripped", () => {
  const { put, whole } = watching();
  for (let list = 0; list < 2; list++) put("greedy", "app", 900, "7");
  put("shop", "app", 300);
  expect(whole()).toEqual(["shop"]);
});
