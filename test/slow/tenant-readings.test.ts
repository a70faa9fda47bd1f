// What one namespace's triggers can do to another's. DNS and Prometheus are stand-ins; PostgreSQL is real.
import { expect, test } from "vitest";
import {
  DNS_SETTINGS,
  dnsAnswerFor,
  forgottenSums,
  manyLargeMetrics,
  manyOversizedAnswers,
  metricsNamedAsResources,
  silentNames,
  slowQueriesOnSharedCredential,
} from "../faults/scenarios/tenant-readings.js";
import { useWorld } from "../faults/world.js";
import { startDns } from "../lab/dns.js";
import { startPostgres } from "../lab/postgres.js";

const dns = await startDns(dnsAnswerFor, DNS_SETTINGS);
// The budget is what the shipped limit gives, whatever limit this machine has.
const world = useWorld([`--resolv-conf=${dns.resolvConf}`, "--memory-budget=64Mi"]);

const ROWS = {
  "40 host names get no DNS answer": () => silentNames(world, dns),
  "four slow queries use a shared credential": async () =>
    slowQueriesOnSharedCredential(world, await startPostgres()),
  "ExternalMetrics are named deploy and svc": () => metricsNamedAsResources(world),
};

// These take turns, since each is meant to be the largest user of the one budget.
const MEMORY_ROWS = {
  "16 triggers return 10,000 series each": () => forgottenSums(world),
  "one object's 64 triggers each get 9 MiB at once": () => manyOversizedAnswers(world),
  "50 ExternalMetrics return 7.5 MiB each": () => manyLargeMetrics(world),
};

const run = async ([, row], { annotate }) => void (await annotate(JSON.stringify(await row())));
test.concurrent.for(Object.entries(ROWS))("a neighbour is served while %s", run);
test.for(Object.entries(MEMORY_ROWS))("a neighbour is served while %s", run);

test("only the leader has KEDA's metrics, and deleted objects have left none", async () => {
  const leader = await world.leader();
  const [own, others] = await Promise.all(
    [leader, world.replicas.find((replica) => replica !== leader)].map(async (replica) =>
      (await replica.metrics()).filter(({ name }) => name.startsWith("keda_")),
    ),
  );
  const { namespace } = world.space;
  const labels = { namespace, scaler: "prometheusScaler", triggerIndex: "0", metric: "s0-prometheus" };
  for (const [scaledObject, type] of [
    ["steady", "scaledobject"],
    ["batch", "scaledjob"],
  ]) {
    const series = { name: "keda_scaler_metrics_value", labels: { ...labels, scaledObject, type }, value: 3 };
    expect(own).toContainEqual(series);
  }
  expect(own.filter(({ labels }) => labels.scaledObject === "greedy")).toEqual([]);
  expect(others).toEqual([]);
});
