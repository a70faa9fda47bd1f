// What a migration meets of KEDA, without running it: a chart with its CRDs, APIService and operator
// Deployment, and a Lease that is renewed.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parse, stringify } from "yaml";
import { projectRoot } from "./bundle.js";
import { API_SERVICE } from "./cluster.js";
import { deployment } from "./objects.js";
import { scratchFolder } from "./processes.js";

const PLURALS = ["scaledobjects", "scaledjobs", "triggerauthentications", "clustertriggerauthentications"];

/** Plimsoll's, less the status fields that KEDA's would prune. */
function kedaCrd(plural) {
  const crd = parse(readFileSync(join(projectRoot, `apiservice/crds/${plural}.keda.sh.yaml`), "utf8"));
  const { properties } = crd.spec.versions[0].schema.openAPIV3Schema.properties.status;
  for (const field of ["triggers", "warnings", "observedGeneration"]) delete properties[field];
  crd.metadata.annotations = "ANNOTATIONS";
  return stringify(crd).replace("ANNOTATIONS", "{{ toJson .Values.crds.additionalAnnotations }}");
}

export function writeKedaChart() {
  const folder = scratchFolder("keda-chart");
  const apiService = {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: API_SERVICE },
    spec: {
      group: "external.metrics.k8s.io",
      version: "v1beta1",
      groupPriorityMinimum: 100,
      versionPriority: 100,
      service: { namespace: "keda", name: "keda-operator-metrics-apiserver" },
    },
  };
  const objects = [...PLURALS.map(kedaCrd), stringify(apiService), stringify(deployment("keda-operator"))];
  mkdirSync(join(folder, "templates"));
  writeFileSync(join(folder, "Chart.yaml"), stringify({ apiVersion: "v2", name: "keda", version: "2.20.2" }));
  writeFileSync(join(folder, "values.yaml"), stringify({ crds: { additionalAnnotations: {} } }));
  writeFileSync(join(folder, "templates/all.yaml"), objects.join("---\n"));
  return folder;
}

const renewLease = (cluster, namespace, leaseDurationSeconds) =>
  cluster.apply({
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: { name: "operator.keda.sh", namespace },
    spec: {
      holderIdentity: "keda-operator",
      leaseDurationSeconds,
      renewTime: new Date().toISOString().replace("Z", "000Z"),
    },
  });

/**
 * Renews the Lease while `hasPod` says so, and resolves with a function that stops it. The last renewal is for
 * one second, so that no test waits out KEDA's 15.
 */
export async function runKedaOperator(cluster, namespace, hasPod = () => true) {
  let [stopped, holding] = [false, false];
  async function renew() {
    const runs = !stopped && (await hasPod());
    if (runs || holding) await renewLease(cluster, namespace, runs ? 15 : 1);
    holding = runs;
  }
  await renew();
  const ended = (async () => {
    while (!stopped || holding) await delay(500).then(renew);
  })();
  return () => {
    stopped = true;
    return ended;
  };
}
