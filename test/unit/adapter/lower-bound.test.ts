import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openAdapter } from "../../../src/adapter/index.js";
import { ResourceNames } from "../../../src/adapter/resource-names.js";
import { BothApis } from "../../../src/adapter/service.js";
import { systemClock } from "../../../src/base/clock.js";
import { parseSelector } from "../../../src/resources/selector.js";
import { folderWith } from "../../lab/command.js";
import { externalMetric, hpa } from "../../lab/objects.js";
import { recordingServer } from "../../lab/trigger-reads.js";
import { echoing, servedFrom } from "../catalog/served-from.js";

const PODS = ["a", "b", "c", "d"];
const STALE = "the replica is stale";
const metric = { name: "load" };
const average = (averageValue) => ({ type: "AverageValue", averageValue });

function hpaOn(name, source) {
  const made = hpa(name);
  made.spec.metrics = [source];
  return made;
}

/** Each HPA's workload has 4 replicas, of which one is ready. */
function served(hpas, objects, adapter) {
  const live = {
    list: () => hpas,
    replicas: async () => 4,
    readyPods: async () => 1,
    podSelector: async (_namespace, { name }) => (name === "gone" ? undefined : `tier=web,app=${name}`),
  };
  const readings = servedFrom(objects, { live });
  const service = new BothApis({
    definitions: readings.service,
    rules: adapter?.start(readings, systemClock),
    resources: new ResourceNames(),
    findPods: async () => PODS,
    clock: systemClock,
    live,
  });
  const request = { namespace: "default", name: "load", selector: parseSelector("") };
  const valuesOf = ({ values }) => values.map(({ value }) => value);
  const custom = (resource, objectName, selector) =>
    service
      .getCustomMetric({ ...request, resource, objectName, objectSelector: parseSelector(selector) })
      .then(valuesOf);
  return {
    external: () => service.getMetric(request).then(valuesOf),
    pods: () => custom("pods", "*", "app=own,tier=web"),
    pod: (name) => custom("pods", name, ""),
  };
}

describe("an ExternalMetric's lower bound", () => {
  const stale = (value) => [externalMetric("load", echoing({ value, lowerBound: STALE }))];
  const perPod = (value, lowerBound = STALE) => [
    externalMetric("load", echoing(...PODS.map((pod) => ({ value, labels: { pod }, lowerBound })))),
  ];

  test("is served to a user's own HPA only if that would not scale in", async () => {
    const asked = (value) =>
      served([hpa("own", "load", "10"), hpa("other", "mail", "99")], stale(value)).external();
    expect([await asked(70), await asked(31)]).toEqual([[70], [31]]);
    await expect(asked(30)).rejects.toThrow(
      "load is not served (a lower bound: the replica is stale): it would make the HPA own scale in",
    );
  });

  test("is not served to an HPA whose Value target would multiply too few ready pods", () => {
    const own = hpaOn("own", { external: { metric, target: { type: "Value", value: "10" } } });
    return expect(served([own], stale(15)).external()).rejects.toThrow("the HPA own scale in");
  });

  test("is served as a Pods metric only if the HPA of those pods would not scale in", async () => {
    const hpas = Object.entries({ gone: "99", other: "99", own: "10" }).map(([name, target]) =>
      hpaOn(name, { pods: { metric, target: average(target) } }),
    );
    expect(await served(hpas, perPod(20)).pods()).toEqual([20, 20, 20, 20]);
    expect(await served(hpas, perPod(8)).pods()).toEqual([8, 8, 8, 8]);
    await expect(served(hpas, perPod(7)).pods()).rejects.toThrow("the HPA own scale in");
    expect(await served(hpas, perPod(7, false)).pods()).toEqual([7, 7, 7, 7]);
  });

  test("is held for the object that an HPA describes", async () => {
    const describedObject = { kind: "Pod", name: "a" };
    const { pod } = served(
      [hpaOn("own", { object: { describedObject, metric, target: average("10") } })],
      perPod(7),
    );
    await expect(pod("a")).rejects.toThrow("the HPA own scale in");
    expect(await pod("b")).toEqual([7]);
  });
});

test.each([
  [{}, false],
  [{ warnings: ["No StoreAPIs matched for this query"] }, true],
])("an adapter rule's answer with %j is held: %s", async (more, isHeld) => {
  const result = PODS.map((pod) => ({ metric: { pod }, value: [0, "1"] }));
  const { url } = await recordingServer(({ url }) => ({
    body: url.pathname.endsWith("/values")
      ? { data: ["load"] }
      : { status: "success", data: { resultType: "vector", result }, ...more },
  }));
  const rule = {
    seriesQuery: "load",
    resources: { template: "<<.Resource>>" },
    metricsQuery: "<<.Series>>{<<.LabelMatchers>>}",
  };
  const file = join(folderWith({ file: JSON.stringify({ rules: [rule], externalRules: [rule] }) }), "file");
  const adapter = await openAdapter(file, { prometheusUrl: url, backendTimeout: 20_000 }, expect.unreachable);
  const hpas = [hpa("mail", "load", "10"), hpaOn("own", { pods: { metric, target: average("10") } })];
  const { external, pods } = served(hpas, [], adapter);
  for (const ask of [external, pods])
    expect(await ask().catch(({ message }) => message)).toEqual(
      isHeld ? expect.stringContaining("scale in") : [1, 1, 1, 1],
    );
});
