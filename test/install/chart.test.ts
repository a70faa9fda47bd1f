// The chart as the real Helm renders it, beside the manifests as the real kustomize does.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { parseManifests, run, shippedManifests } from "../lab/cluster.js";
import { folderWith } from "../lab/command.js";
import { byName, named, podOf, render } from "./render.js";

const API_SERVICE = "APIService/v1beta1.external.metrics.k8s.io";
const PEM = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";
const nested = (path, value) => path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value);

test("by default the chart installs what kustomize does, but for the namespace", async () => {
  const [chart, manifests] = [await render(), byName(await shippedManifests())];
  delete manifests["Namespace/plimsoll"];
  for (const name of named(manifests, /^CustomResourceDefinition/))
    manifests[name].metadata.annotations = { "helm.sh/resource-policy": "keep" };
  expect(chart).toEqual(manifests);
});

test("helm lint passes", async () => {
  expect((await run("helm", ["lint", "--strict", "apiservice/chart"])).stdout).toContain("0 chart(s) failed");
});

test("another namespace leaves no reference to the default one", async () => {
  const objects = await render({ tls: { certManager: { enabled: true } } }, "scaling");
  expect(JSON.stringify(objects)).not.toMatch(/"namespace":"plimsoll"|plimsoll\.plimsoll|plimsoll\/plimsoll/);
  expect(objects[API_SERVICE].spec.service.namespace).toBe("scaling");
});

test("watchNamespaces binds the workload rules in those namespaces only", async () => {
  const objects = await render({ watchNamespaces: ["shop", "2024"], clusterObjectNamespace: "keda" });
  expect(named(objects, /Binding.*(workloads|cluster-objects)/)).toEqual([
    "RoleBinding/2024/plimsoll-workloads",
    "RoleBinding/keda/plimsoll-cluster-objects",
    "RoleBinding/shop/plimsoll-workloads",
  ]);
  expect(podOf(objects).containers[0].args).toEqual([
    "serve",
    "--watch-namespace=shop,2024",
    "--leader-elect-resource-name=plimsoll",
    "--cluster-object-namespace=keda",
  ]);
});

test("restrictSecretAccess leaves Secrets to one namespace, and changes no other right", async () => {
  const [objects, shipped] = [await render({ restrictSecretAccess: true }), await render()];
  const rights = (all) => all["ClusterRole/plimsoll-workloads"].rules.flatMap(({ resources }) => resources);
  expect(rights(objects)).toEqual(rights(shipped).filter((resource) => resource !== "secrets"));
  expect(
    named(objects, /^ClusterRole\//).filter((name) => JSON.stringify(objects[name]).includes('"secrets"')),
  ).toEqual([]);
  expect(objects["Role/plimsoll/plimsoll-cluster-objects"].rules[0].resources).toContain("secrets");
  expect(podOf(objects).containers[0].args).toContain("--restrict-secret-access");
});

test("Vault addresses and the folder for files become flags", async () => {
  const objects = await render({
    allowVaultAddresses: ["https://a:8200", "https://b"],
    filePathAuthRootPath: "/etc/logins",
  });
  expect(podOf(objects).containers[0].args).toEqual([
    "serve",
    "--allow-vault-address=https://a:8200,https://b",
    "--filepath-auth-root-path=/etc/logins",
  ]);
});

test("tokens may be made only for the ServiceAccounts listed", async () => {
  expect(JSON.stringify(await render())).not.toContain("serviceaccounts/token");
  const objects = await render({ boundServiceAccounts: [{ namespace: "shop", name: "reader" }] });
  expect(objects["Role/shop/plimsoll-token-reader"].rules).toEqual([
    { apiGroups: [""], resources: ["serviceaccounts/token"], resourceNames: ["reader"], verbs: ["create"] },
  ]);
  expect(objects["RoleBinding/shop/plimsoll-token-reader"].roleRef.kind).toBe("Role");
});

test("workloadKinds lets Plimsoll read further kinds", async () => {
  const objects = await render({ workloadKinds: [{ apiGroup: "apps.kruise.io", resource: "clonesets" }] });
  const shipped = (await render())["ClusterRole/plimsoll-workloads"].rules;
  expect(objects["ClusterRole/plimsoll-workloads"].rules).toEqual([
    ...shipped,
    { apiGroups: ["apps.kruise.io"], resources: ["clonesets"], verbs: ["get", "list", "watch"] },
  ]);
});

test("only kedaMetrics: false turns KEDA's metrics off", async () => {
  const isOff = async (kedaMetrics) =>
    podOf(await render({ kedaMetrics })).containers[0].args.includes("--no-keda-metrics");
  expect(await Promise.all([true, null, false].map(isOff))).toEqual([false, false, true]);
});

test("cert-manager's certificate is mounted, and Plimsoll loses its rights to the CA", async () => {
  const objects = await render({ tls: { certManager: { enabled: true } } });
  const { secretName, dnsNames } = objects["Certificate/plimsoll/plimsoll"].spec;
  expect(dnsNames).toEqual(["plimsoll.plimsoll.svc"]);
  expect(podOf(objects).volumes).toEqual([{ name: "tls", secret: { secretName } }]);
  const [{ args, volumeMounts }] = podOf(objects).containers;
  expect(args).toContain(`--tls-cert-file=${volumeMounts[0].mountPath}/tls.crt`);
  expect(objects[API_SERVICE].metadata.annotations).toEqual({
    "cert-manager.io/inject-ca-from": "plimsoll/plimsoll",
  });
  expect(named(objects, /plimsoll-ca/)).toEqual([]);
});

test("an issuer of the user's replaces the chart's own", async () => {
  const issuerRef = { kind: "ClusterIssuer", name: "corporate" };
  const objects = await render({ tls: { certManager: { enabled: true, issuerRef } } });
  expect(named(objects, /^(Issuer|Certificate)/)).toEqual(["Certificate/plimsoll/plimsoll"]);
  expect(objects["Certificate/plimsoll/plimsoll"].spec.issuerRef).toEqual(issuerRef);
});

test("beside KEDA, the APIService and its CRDs can be left out", async () => {
  const objects = await render({ apiService: { enabled: false }, crds: { keda: false } });
  expect(named(objects, /^(APIService|CustomResourceDefinition)/)).toEqual([
    "CustomResourceDefinition/clusterscalingquotas.plimsoll.dev",
    "CustomResourceDefinition/clusterscalingschedules.plimsoll.dev",
    "CustomResourceDefinition/externalmetrics.plimsoll.dev",
    "CustomResourceDefinition/scalinghistories.plimsoll.dev",
    "CustomResourceDefinition/scalingquotas.plimsoll.dev",
    "CustomResourceDefinition/scalingschedules.plimsoll.dev",
  ]);
});

test("the queries of leaveToKeda go to KEDA's operator, unless forward.to takes them", async () => {
  const argsWith = async (values) =>
    podOf(await render(values)).containers[0].args.filter((arg) => /keda/.test(arg));
  const leaveToKeda = ["shop", "2024"];
  const objects = await render({ leaveToKeda, keda: { namespace: "scaling" } });
  expect(podOf(objects).containers[0].args).toEqual([
    "serve",
    "--leave-to-keda=shop,2024",
    "--keda-namespace=scaling",
    "--keda-operator=keda-operator.scaling.svc:9666",
    "--keda-operator-secret=scaling/kedaorg-certs",
  ]);
  expect(objects["Role/scaling/plimsoll-keda-certificate"].rules[0].resourceNames).toEqual(["kedaorg-certs"]);

  const forward = { to: "https://adapter", caBundle: PEM };
  expect(await argsWith({ leaveToKeda, forward })).toEqual(["--leave-to-keda=shop,2024"]);
  expect(await argsWith({ leaveToKeda, forward, keda: { operator: "k:1" } })).toContain(
    "--keda-operator=k:1",
  );
});

test("the remaining values reach their objects", async () => {
  const annotations = { "eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/plimsoll" };
  const objects = await render({
    image: { repository: "registry:5000/plimsoll", tag: "1.0", pullSecrets: ["pull"] },
    serviceAccount: { annotations },
    allowPodIdentity: ["*"],
    hostNetwork: true,
    ports: { https: 9443, metrics: 9080 },
    tls: { secretName: "mine", caBundle: PEM },
    forward: { to: "https://adapter.monitoring.svc", caBundle: PEM, tokenFile: "" },
    serviceMonitor: { enabled: true, labels: { release: "prometheus" } },
    podSecurityContext: { runAsUser: null },
    extraArgs: ["--auth-outage-grace=10m"],
    extraEnv: [{ name: "TZ", value: "UTC" }],
    extraVolumes: [{ name: "scalers", emptyDir: {} }],
    extraVolumeMounts: [{ name: "scalers", mountPath: "/scalers" }],
  });
  expect(podOf(objects)).toMatchObject({
    hostNetwork: true,
    dnsPolicy: "ClusterFirstWithHostNet",
    imagePullSecrets: [{ name: "pull" }],
    volumes: [{ name: "scalers" }, { name: "tls" }, { name: "forward" }],
  });
  expect(podOf(objects).securityContext).not.toHaveProperty("runAsUser");
  expect(podOf(objects).containers[0]).toMatchObject({
    image: "registry:5000/plimsoll:1.0",
    ports: [{ containerPort: 9443 }, { containerPort: 9080 }],
    env: [{ name: "PLIMSOLL_NAMESPACE" }, { name: "TZ" }],
    volumeMounts: [{ name: "scalers" }, { name: "tls" }, { name: "forward" }],
    args: [
      "serve",
      "--allow-pod-identity=*",
      "--secure-port=9443",
      "--health-port=9080",
      "--tls-cert-file=/etc/plimsoll/tls/tls.crt",
      "--tls-private-key-file=/etc/plimsoll/tls/tls.key",
      "--forward-to=https://adapter.monitoring.svc",
      "--forward-ca-file=/etc/plimsoll/forward/ca.crt",
      "--auth-outage-grace=10m",
    ],
  });
  expect(objects["ServiceAccount/plimsoll/plimsoll"].metadata.annotations).toEqual(annotations);
  expect(objects["ConfigMap/plimsoll/plimsoll-forward-ca"].data).toEqual({ "ca.crt": PEM });
  expect(objects["ClusterRole/plimsoll-forward"].rules[0].apiGroups).toEqual(["external.metrics.k8s.io"]);
  expect(objects["ServiceMonitor/plimsoll/plimsoll"].metadata.labels.release).toBe("prometheus");
  expect(objects[API_SERVICE].spec.caBundle).toBe(btoa(PEM));
});

test.each([
  ["a misspelt key", { replicaCount: 3 }, /replicaCount/],
  ["a namespace that cannot exist", { watchNamespaces: ["Shop"] }, /watchNamespaces/],
  ["forwarding without TLS", { forward: { to: "http://adapter" } }, /forward/],
  ["forwarding without a CA", { forward: { to: "https://adapter" } }, /needs forward.caBundle/],
  ["a Secret without its CA", { tls: { secretName: "mine" } }, /needs tls.caBundle/],
  [
    "two sources of certificates",
    { tls: { secretName: "a", caBundle: PEM, certManager: { enabled: true } } },
    /not both/,
  ],
  ["a number as the tag", { image: { tag: 1 } }, /image.tag must be text/],
  ["0 as the tag", { image: { tag: 0 } }, /image.tag must be text/],
  ["a tag in the repository", { image: { repository: "team/plimsoll:1" } }, /use image.tag/],
  ["the Service's metrics port", { service: { port: 8080 } }, /service.port must not be 8080/],
  [
    "the selector's label on everything",
    { commonLabels: { "app.kubernetes.io/name": "x" } },
    /commonLabels must not/,
  ],
  [
    "an existing ServiceAccount with no name",
    { serviceAccount: { create: false } },
    /needs serviceAccount.name/,
  ],
  [
    "a NetworkPolicy on the host's network",
    { hostNetwork: true, networkPolicy: { enabled: true } },
    /no effect/,
  ],
  ["two sources of rules", { adapter: { config: { rules: [] }, existingConfigMap: "a" } }, /not both/],
  ["a Prometheus with no rules", { adapter: { prometheusUrl: "http://a" } }, /needs rules/],
  ["one port for two servers", { ports: { https: 8080 } }, /must differ/],
  ["the selector's label on pods", { podLabels: { "app.kubernetes.io/name": "x" } }, /podLabels must not/],
  [
    "the chart's label on the ServiceMonitor",
    { serviceMonitor: { labels: { "app.kubernetes.io/name": "x" } } },
    /serviceMonitor.labels must not/,
  ],
  [
    "a second volume named tls",
    { tls: { certManager: { enabled: true } }, extraVolumes: [{ name: "tls" }] },
    /named tls/,
  ],
  [
    "an issuer without a name",
    nested("tls.certManager", { enabled: true, issuerRef: { kind: "Issuer" } }),
    /issuerRef needs a name/,
  ],
  ["a CA in base64", { tls: { secretName: "a", caBundle: btoa(PEM) } }, /tls.caBundle must be PEM/],
  [
    "an adapter's CA in base64",
    { forward: { to: "https://a", caBundle: btoa(PEM) } },
    /forward.caBundle must be PEM/,
  ],
])("refuses %s", async (_, values, message) => {
  await expect(render(values)).rejects.toThrow(message);
});

// Helm deletes a key that is null, and with it the default.
const REQUIRED =
  `image image.repository image.pullPolicy replicas controllers dryRun logLevel crds crds.plimsoll
  crds.keda apiService apiService.enabled serviceAccount tls tls.certManager tls.certManager.enabled forward
  forward.tokenFile hostNetwork ports ports.https ports.metrics service service.port serviceMonitor
  serviceMonitor.enabled serviceMonitor.interval podDisruptionBudget podDisruptionBudget.enabled`.split(
    /\s+/,
  );

test.each(REQUIRED)("refuses a null %s", async (path) => {
  await expect(render(nested(path, null))).rejects.toThrow(
    new RegExp(`missing property '${path.split(".").at(-1)}'`),
  );
});

/** The default values, with each one that is not required replaced. */
function withOptional(
  replace,
  values = parse(readFileSync("apiservice/chart/values.yaml", "utf8")),
  prefix = "",
) {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => {
      if (!REQUIRED.includes(prefix + key)) return [key, replace(value)];
      return [key, typeof value === "object" ? withOptional(replace, value, `${prefix}${key}.`) : value];
    }),
  );
}

function parentChart() {
  const dependencies = [{ name: "plimsoll", version: "*", condition: "plimsoll.enabled" }];
  const folder = folderWith({
    "Chart.yaml": { apiVersion: "v2", name: "parent", version: "1.0.0", dependencies },
  });
  cpSync("apiservice/chart", join(folder, "charts/plimsoll"), { recursive: true });
  return folder;
}

test.each([false, true])("any other null means empty, with cert-manager %s", async (enabled) => {
  const values = withOptional((value) => (Object.keys(value).length > 0 ? value : null));
  values.tls.certManager.enabled = values.serviceMonitor.enabled = enabled;
  const expected = await render({ tls: { certManager: { enabled } }, serviceMonitor: { enabled } });
  expect(await render(values)).toEqual(expected);
  expect(await render({ plimsoll: values }, "plimsoll", parentChart())).toEqual(expected);
});

test("null removes a map that has a default", async () => {
  const pod = podOf(await render(withOptional(() => null)));
  for (const field of [pod.nodeSelector, pod.securityContext, pod.containers[0].resources])
    expect(field).toBeUndefined();
});

test("a parent chart can turn it off with enabled", async () => {
  const within = (enabled) => render({ plimsoll: { enabled } }, "plimsoll", parentChart());
  expect(await within(false)).toEqual({});
  expect(await within(true)).toEqual(await render());
});

test("the shipped pods are restricted, and their namespace enforces that", async () => {
  const objects = byName(await shippedManifests());
  expect(objects["Namespace/plimsoll"].metadata.labels["pod-security.kubernetes.io/enforce"]).toBe(
    "restricted",
  );
  const pod = podOf(objects);
  expect(pod.securityContext).toMatchObject({
    runAsNonRoot: true,
    runAsUser: 1000,
    seccompProfile: { type: "RuntimeDefault" },
  });
  expect(pod.containers.map(({ securityContext }) => securityContext)).toEqual([
    { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  ]);
  expect(JSON.stringify(pod)).not.toMatch(/"(host(Network|PID|IPC|Path|Port)|initContainers)"/);
});

test("the shipped disruption budget keeps one of the two replicas, and lets a broken one go", async () => {
  const objects = byName(await shippedManifests());
  const { replicas, template } = objects["Deployment/plimsoll/plimsoll"].spec;
  expect(replicas).toBe(2);
  expect(objects["PodDisruptionBudget/plimsoll/plimsoll"].spec).toEqual({
    maxUnavailable: 1,
    unhealthyPodEvictionPolicy: "AlwaysAllow",
    selector: { matchLabels: template.metadata.labels },
  });
});

describe("the webhook", () => {
  const WEBHOOK = "ValidatingWebhookConfiguration/plimsoll";

  test("trusts the CA that the APIService does", async () => {
    const mounted = await render({ tls: { secretName: "mine", caBundle: PEM } });
    expect(mounted[WEBHOOK].webhooks[0].clientConfig.caBundle).toBe(btoa(PEM));
    const managed = await render({ tls: { certManager: { enabled: true } } });
    expect(managed[WEBHOOK].metadata.annotations).toEqual({
      "cert-manager.io/inject-ca-from": "plimsoll/plimsoll",
    });
  });

  test("is called only for the watched namespaces", async () => {
    const { namespaceSelector } = (await render({ watchNamespaces: ["shop", "2024"] }))[WEBHOOK].webhooks[0];
    expect(namespaceSelector.matchExpressions[0].values).toEqual(["shop", "2024"]);
  });

  test("can be left out, with its rights", async () => {
    const objects = await render({ webhook: { enabled: false } });
    expect(named(objects, /webhook/i)).toEqual([]);
    expect(podOf(objects).containers[0].args).toContain("--no-webhook");
  });
});

test("proxy sets the three variables", async () => {
  const proxy = { http: "http://a:1", https: "http://b:2", except: ["10.0.0.0/8", ".corp"] };
  expect(podOf(await render({ proxy })).containers[0].env.slice(1)).toEqual([
    { name: "HTTPS_PROXY", value: "http://b:2" },
    { name: "HTTP_PROXY", value: "http://a:1" },
    { name: "NO_PROXY", value: "10.0.0.0/8,.corp" },
  ]);
});

describe("in place of prometheus-adapter", () => {
  const customMetrics = { enabled: true };

  test("customMetrics adds what kustomize's folder does", async () => {
    const added = parseManifests((await run("kubectl", ["kustomize", "apiservice/custom-metrics"])).stdout);
    expect(await render({ customMetrics })).toEqual({ ...(await render()), ...byName(added) });
  });

  test("with a mounted certificate, its APIServices get that CA, and Plimsoll may not change them", async () => {
    const objects = await render({ customMetrics, tls: { secretName: "mine", caBundle: PEM } });
    expect(objects["APIService/v1beta2.custom.metrics.k8s.io"].spec.caBundle).toBe(btoa(PEM));
    expect(JSON.stringify(objects)).not.toContain('"apiservices"');
  });

  test("the rules are mounted as a folder, which the kubelet keeps up to date", async () => {
    const config = { rules: [{ seriesQuery: 'up{pod!=""}', metricsQuery: "sum(<<.Series>>)" }] };
    const objects = await render({ adapter: { config, prometheusUrl: "http://prometheus:9090" } });
    expect(parse(objects["ConfigMap/plimsoll/plimsoll-adapter"].data["config.yaml"])).toEqual(config);
    expect(podOf(objects).containers[0]).toMatchObject({
      args: [
        "serve",
        "--adapter-config=/etc/plimsoll/adapter/config.yaml",
        "--prometheus-url=http://prometheus:9090",
      ],
      volumeMounts: [{ name: "adapter", mountPath: "/etc/plimsoll/adapter" }],
    });
    const existing = await render({ adapter: { existingConfigMap: "mine" } });
    expect(podOf(existing).volumes).toEqual([{ name: "adapter", configMap: { name: "mine" } }]);
    expect(named(existing, /^ConfigMap/)).toEqual([]);
  });
});
