// The custom metrics API on loopback, and HPAs that use it.
import { conditionOf, parseManifests, run } from "./cluster.js";
import { hpa } from "./objects.js";
import { until } from "./wait.js";

const VERSIONS = ["v1beta1", "v1beta2"];
const CUSTOM_API_SERVICES = VERSIONS.map((version) => `${version}.custom.metrics.k8s.io`);

export const untilCustomMetricsAvailable = (cluster) =>
  until("the custom metrics API is Available", async () => {
    const apiServices = await Promise.all(
      CUSTOM_API_SERVICES.map((name) => cluster.get("APIService", undefined, name)),
    );
    if (apiServices.every((each) => conditionOf(each, "Available")?.status === "True")) {
      // Available says nothing of the caBundle, which each version has for itself.
      const answers = await Promise.all(
        VERSIONS.map((version) => cluster.request("GET", `/apis/custom.metrics.k8s.io/${version}`)),
      );
      return answers.every(({ status }) => status === 200);
    }
    // The Service has no endpoints here, whose change would make the aggregator probe again.
    await cluster.patch("Service", "plimsoll", "plimsoll", {
      metadata: { annotations: { poke: `${Date.now()}` } },
    });
    return false;
  });

export async function installCustomMetrics(cluster) {
  const manifests = parseManifests((await run("kubectl", ["kustomize", "apiservice/custom-metrics"])).stdout);
  for (const { kind, spec } of manifests) if (kind === "APIService") spec.service.port = cluster.service.port;
  await cluster.apply(manifests);
}

function hpaOn(name, metric) {
  const { spec, ...rest } = hpa(name);
  return { ...rest, spec: { ...spec, metrics: [metric] } };
}

export const podsHpa = (name, metric, averageValue) =>
  hpaOn(name, {
    type: "Pods",
    pods: { metric: { name: metric }, target: { type: "AverageValue", averageValue } },
  });

export const objectHpa = (name, describedObject, metric, averageValue) =>
  hpaOn(name, {
    type: "Object",
    object: { describedObject, metric: { name: metric }, target: { type: "AverageValue", averageValue } },
  });

/** There is no kubelet, and the HPA leaves a Pending pod's value out. Resolves with the pod's name. */
export async function runFirstPod(space, app) {
  const { metadata } = await until(
    `${app} has a pod`,
    async () => (await space.list("pods", `app=${app}`))[0],
  );
  await space.patch("pods", metadata.name, { status: { phase: "Running" } }, "status");
  return metadata.name;
}
