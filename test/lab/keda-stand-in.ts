// What a migration meets of KEDA, without running it: a chart with its CRDs, APIService and operator, a Lease that
// is renewed in the name of the operator's pod, and the operator's gRPC service for metrics.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { parse, stringify } from "yaml";
import { projectRoot } from "./bundle.js";
import { clientCertificate, createAuthority, serverCertificate } from "./certificates.js";
import { apiService, deployment, secret } from "./objects.js";
import { scratchFolder } from "./processes.js";
import { until } from "./wait.js";

const POLLED =
  "authenticationsTypes conditions externalMetricNames lastActiveTime triggersActivity triggersTypes";

/** The status fields that the CRDs of KEDA 2.20.2 keep. They prune every other. */
const KEPT_STATUS = {
  scaledobjects: `${POLLED} compositeScalerName health hpaName originalReplicaCount pausedReplicaCount
    resourceMetricNames scaleTargetGVKR scaleTargetKind`,
  scaledjobs: `${POLLED} Paused`,
  triggerauthentications: "scaledjobs scaledobjects",
  clustertriggerauthentications: "scaledjobs scaledobjects",
};

function keepOnly(schema, names) {
  const kept = names.split(/\s+/);
  schema.properties = Object.fromEntries(
    Object.entries(schema.properties ?? {}).filter(([name]) => kept.includes(name)),
  );
  delete schema["x-kubernetes-preserve-unknown-fields"];
}

/** Plimsoll's, with the status that KEDA's would keep. */
export const kedaCrds = () =>
  Object.entries(KEPT_STATUS).map(([plural, fields]) => {
    const crd = parse(readFileSync(join(projectRoot, `apiservice/crds/${plural}.keda.sh.yaml`), "utf8"));
    const { status } = crd.spec.versions[0].schema.openAPIV3Schema.properties;
    keepOnly(status, fields);
    if (status.properties.conditions)
      keepOnly(status.properties.conditions.items, "message reason status type");
    return crd;
  });

export const eventSourceCrd = (kind = "CloudEventSource") => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.eventing.keda.sh` },
  spec: {
    group: "eventing.keda.sh",
    scope: kind.startsWith("Cluster") ? "Cluster" : "Namespaced",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      { name: "v1alpha1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } },
    ],
  },
});

/** The operator's ServiceAccount and Deployment. `rightsIn` is "all", or the namespaces in which it may write. */
export function kedaOperator(namespace, { watchNamespace = "", lease, rightsIn = "all" } = {}) {
  const name = "keda-operator";
  const rbac = (kind, metadata, rest) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind,
    metadata,
    ...rest,
  });
  const binding = {
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
    subjects: [{ kind: "ServiceAccount", name, namespace }],
  };
  const operator = deployment(name, 1, {
    command: ["/keda"],
    args: ["--leader-elect", ...(lease ? [`--leader-election-id=${lease}`] : [])],
    env: [{ name: "WATCH_NAMESPACE", value: watchNamespace }],
  });
  operator.metadata.namespace = namespace;
  operator.spec.template.spec.serviceAccountName = name;
  // No pod becomes ready here, so a rolling update would never remove the old one.
  operator.spec.strategy = { type: "Recreate" };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
    rbac("ClusterRole", { name }, { rules: [{ apiGroups: ["keda.sh"], resources: ["*"], verbs: ["*"] }] }),
    ...(rightsIn === "all"
      ? [rbac("ClusterRoleBinding", { name: `${name}-${namespace}` }, binding)]
      : rightsIn.map((where) =>
          rbac("RoleBinding", { name: `${name}-${namespace}`, namespace: where }, binding),
        )),
    operator,
  ];
}

/** It has the values of KEDA's chart that a migration sets. */
export function writeKedaChart() {
  const folder = scratchFolder("keda-chart");
  const kedasApi = apiService({ namespace: "keda", name: "keda-operator-metrics-apiserver" });
  const crds = kedaCrds().map((crd) => ({
    ...crd,
    metadata: { ...crd.metadata, annotations: "ANNOTATIONS" },
  }));
  const objects = [...crds, ...kedaOperator("keda", { watchNamespace: "WATCHED" })].map((object) =>
    stringify(object)
      .replace("ANNOTATIONS", "{{ toJson .Values.crds.additionalAnnotations }}")
      .replace("WATCHED", "{{ quote .Values.watchNamespace }}")
      .replace("replicas: 1\n", "replicas: {{ .Values.operator.replicaCount }}\n"),
  );
  const values = {
    crds: { additionalAnnotations: {} },
    watchNamespace: "",
    operator: { replicaCount: 1 },
    metricsServer: { enabled: true },
  };
  mkdirSync(join(folder, "templates"));
  writeFileSync(join(folder, "Chart.yaml"), stringify({ apiVersion: "v2", name: "keda", version: "2.20.2" }));
  writeFileSync(join(folder, "values.yaml"), stringify(values));
  writeFileSync(join(folder, "templates/all.yaml"), objects.join("---\n"));
  writeFileSync(
    join(folder, "templates/apiservice.yaml"),
    `{{- if .Values.metricsServer.enabled }}\n${stringify(kedasApi)}{{- end }}\n`,
  );
  return folder;
}

export const kedaLease = (namespace, holder, { name = "operator.keda.sh", seconds = 15 } = {}) => ({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  metadata: { name, namespace },
  spec: {
    holderIdentity: `${holder}_5e7f0c1a-7c1e-4d0b-9d57-3f6c2a9b8e41`,
    leaseDurationSeconds: seconds,
    renewTime: new Date().toISOString().replace("Z", "000Z"),
  },
});

/**
 * Renews the Lease for as long as `kedaOperator` has a pod, and resolves with a function that stops it. The last
 * renewal is for two seconds, so that no test waits out KEDA's 15.
 */
export async function runKedaOperator(cluster, namespace, name = undefined) {
  let stopped = false;
  let holder;
  async function renew() {
    const [pod] = stopped ? [] : await cluster.list("Pod", namespace, "app=keda-operator");
    const last = pod?.metadata.name ?? holder;
    if (last) await cluster.apply(kedaLease(namespace, last, { name, seconds: pod ? 15 : 2 }));
    holder = pod?.metadata.name;
    return holder;
  }
  await until("KEDA's operator has a pod", renew);
  const ended = (async () => {
    while (!stopped || holder) await delay(500).then(renew);
  })();
  return () => {
    stopped = true;
    return ended;
  };
}

/** `answer({ name, namespace, metricName })` gives a quantity as text, or throws. Apply `secret` where KEDA runs. */
export async function startKedaMetricsService(answer) {
  const authority = await createAuthority("KEDA");
  const [serving, client] = await Promise.all([
    serverCertificate(authority),
    clientCertificate(authority, "keda-adapter"),
  ]);
  const server = new Server();
  server.addService(loadSync(join(import.meta.dirname, "keda-metrics.proto"))["api.MetricsService"], {
    GetMetrics({ request }, reply) {
      try {
        const timestamp = { seconds: Math.floor(Date.now() / 1000) };
        reply(null, {
          items: [{ metricName: request.metricName, timestamp, value: { text: answer(request) } }],
        });
      } catch (error) {
        reply(error);
      }
    },
  });
  const pair = { cert_chain: Buffer.from(serving.cert), private_key: Buffer.from(serving.key) };
  const credentials = ServerCredentials.createSsl(Buffer.from(authority.cert), [pair], true);
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", credentials);
  return {
    address: `localhost:${port}`,
    secret: secret("kedaorg-certs", {
      "ca.crt": authority.cert,
      "tls.crt": client.cert,
      "tls.key": client.key,
    }),
    stop: () => server.forceShutdown(),
  };
}
