// What KEDA's installation owns, and what its removal would take along or leave behind.
import type { V1ValidatingWebhook } from "@kubernetes/client-node";
import { counted } from "../../base/counted.js";
import { jobFacts } from "../../plans/scaled-job/jobs.js";
import { customResources } from "../../resources/custom-resources.js";
import {
  CRD,
  groupOf,
  HPA,
  JOB,
  type Kind,
  SERVICE,
  WEBHOOK_CONFIGURATION,
  resourceName,
  SCALED_JOB,
  SCALED_OBJECT,
} from "../../resources/kinds.js";
import { SCALED_JOB_LABEL } from "../../resources/names.js";
import { controllerOf, type KubeObject } from "../../resources/object.js";
import { EXTERNAL_API } from "../../resources/metrics-apis.js";
import type { Provider, UserCluster } from "../user-cluster.js";
import { isKept, KEEP, recordedObjects, type Release, releaseOf } from "./helm-release.js";
import type { Entry } from "./report.js";

const KEDA_GROUP = groupOf(SCALED_OBJECT.apiVersion);

type Webhooks = KubeObject & { webhooks?: V1ValidatingWebhook[] };

export type Result = Omit<Entry, "code">;

export const unchecked = (what: string): Result => ({
  severity: "warning",
  message: `not checked: you may not read ${what}`,
});

async function dependents(cluster: UserCluster): Promise<string> {
  const ownedBy = ({ kind }: Kind, objects: KubeObject[] | undefined, noun: string): string =>
    objects
      ? counted(objects.filter((each) => controllerOf(each)?.kind === kind).length, noun)
      : `their ${noun}s`;
  const hpas = await cluster.list<KubeObject>(HPA);
  const jobs = await cluster.list<KubeObject>(JOB, undefined, { labelSelector: SCALED_JOB_LABEL });
  const running = jobs?.filter((job) => !jobFacts(job).finished);
  return `${ownedBy(SCALED_OBJECT, hpas, "HPA")} and ${ownedBy(SCALED_JOB, running, "running Job")}`;
}

async function releaseRisk(cluster: UserCluster, release: Release, crds: KubeObject[]): Promise<Result> {
  const { name, namespace } = release;
  const described = `the Helm release ${namespace}/${name}`;
  const recorded = await recordedObjects(cluster, release);
  const names = crds.map(({ metadata }) => metadata.name);
  const doomed = (recorded ?? crds).filter(
    (object) => names.includes(object.metadata.name) && !isKept(object),
  );
  if (doomed.length === 0 && recorded)
    return { severity: "ok", message: `uninstalling ${described} keeps the ${KEDA_GROUP} CRDs` };
  if (doomed.length === 0) {
    return {
      severity: "warning",
      message: `the ${KEDA_GROUP} CRDs have ${KEEP}: keep, but Helm goes by its record of ${described}, which could not be read`,
      remedy: `Look for the annotation in: helm get manifest ${name} -n ${namespace}`,
    };
  }
  return {
    severity: "error",
    message: `uninstalling ${described} deletes ${counted(doomed.length, `${KEDA_GROUP} CRD`)} and every object of those kinds, and with them ${await dependents(cluster)}`,
    remedy:
      `Upgrade the release so that its CRDs carry ${KEEP}: keep (in KEDA's chart, the value crds.additionalAnnotations). ` +
      "kubectl annotate is not enough, because helm uninstall goes by the release's own record.",
  };
}

export async function crdOwnership(cluster: UserCluster): Promise<Result[]> {
  const kinds = customResources.filter(({ apiVersion }) => groupOf(apiVersion) === KEDA_GROUP);
  const found = await Promise.all(
    kinds.map((kind) => cluster.get<KubeObject>(CRD, undefined, resourceName(kind))),
  );
  if (found.includes(undefined)) return [unchecked("CustomResourceDefinitions")];
  const crds = found.flatMap((crd) => crd ?? []);
  if (crds.length === 0) return [{ severity: "ok", message: `the cluster has no ${KEDA_GROUP} CRDs` }];
  const releases = new Map(
    crds.flatMap((crd) => releaseOf(crd) ?? []).map((release) => [JSON.stringify(release), release]),
  );
  if (releases.size > 0)
    return Promise.all([...releases.values()].map((release) => releaseRisk(cluster, release, crds)));
  return [
    {
      severity: "note",
      message: `no Helm release owns the ${KEDA_GROUP} CRDs; deleting or pruning them would take ${await dependents(cluster)} with them`,
    },
  ];
}

export function apiServiceOwner({ apiService, service, registered, isPlimsoll, failure }: Provider): Result {
  const subject = `the APIService ${EXTERNAL_API.apiService}`;
  if (!registered) return { severity: "ok", message: `${subject} is free` };
  const release = apiService && releaseOf(apiService);
  const details = [
    service && `, through the Service ${service.namespace}/${service.name}`,
    release && `, in the Helm release ${release.namespace}/${release.name}`,
    failure && `, and does not answer: ${failure}`,
  ].join("");
  if (isPlimsoll)
    return { severity: failure ? "warning" : "ok", message: `${subject} is Plimsoll's${details}` };
  const isKeda = service?.name.includes("keda");
  return {
    severity: "warning",
    message: `${subject} is ${isKeda ? "KEDA's" : "another adapter's"}${details}`,
    remedy: isKeda
      ? "A cluster has only one. Point it at Plimsoll as docs/migration.md describes; uninstalling its owner deletes it."
      : "A cluster has only one. Give Plimsoll --forward-to before it takes over, or that adapter's metrics stop.",
  };
}

export async function webhooks(cluster: UserCluster): Promise<Result[]> {
  const configurations = await cluster.list<Webhooks>(WEBHOOK_CONFIGURATION);
  if (!configurations) return [unchecked("ValidatingWebhookConfigurations")];
  const results: Result[] = [];
  for (const { metadata, webhooks: all = [] } of configurations) {
    const { name } = metadata;
    // Policy engines watch the same group.
    const kedas = all.filter(
      ({ rules = [], clientConfig }) =>
        rules.some(({ apiGroups }) => apiGroups?.includes(KEDA_GROUP)) &&
        `${name} ${clientConfig.service?.name}`.includes("keda"),
    );
    if (kedas.length === 0) continue;
    // An operator that is scaled to zero, or between leaders, holds no Lease and is still installed.
    const service = kedas[0]?.clientConfig.service;
    if (!service || (await cluster.get(SERVICE, service.namespace, service.name))?.length !== 0) {
      results.push({
        severity: "note",
        message: `KEDA's admission webhook ${name} is installed, and goes when KEDA is uninstalled`,
      });
      continue;
    }
    const blocks = kedas.some(({ failurePolicy }) => failurePolicy === "Fail");
    const effect = blocks ? "refuses" : "can delay";
    results.push({
      severity: blocks ? "error" : "warning",
      message: `KEDA's admission webhook ${name} is left behind; its Service is gone, so it ${effect} every write to a ${KEDA_GROUP} object`,
      remedy: `kubectl delete validatingwebhookconfiguration ${name}`,
    });
  }
  return results.length > 0 ? results : [{ severity: "ok", message: "KEDA has no admission webhook here" }];
}
