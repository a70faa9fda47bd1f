# docs/install.md explains each value.
image:
  repository: plimsoll
  # The default is the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 160Mi
  limits:
    memory: 512Mi

# Empty watches the whole cluster. A list also limits RBAC to those namespaces.
watchNamespaces: []
# Where ClusterTriggerAuthentications find their Secrets. The default is the release's namespace.
clusterObjectNamespace: ""
# Namespaces whose definitions may use the pod's cloud identity, or ["*"].
allowPodIdentity: []
# Vault servers that may receive Plimsoll's own ServiceAccount token.
allowVaultAddresses: []
# The mounted folder whose files a ClusterTriggerAuthentication's filePath may name.
filePathAuthRootPath: ""
# Grants and reads Secrets only in clusterObjectNamespace.
restrictSecretAccess: false
# ServiceAccounts that boundServiceAccountToken may use, as {namespace, name}.
boundServiceAccounts: []
# Further kinds of target whose pod template Plimsoll may read, as {apiGroup, resource}.
workloadKinds: []
# Each of these three takes its rights with it. Without the controllers, Plimsoll only serves metrics.
controllers: true
scaledJobs: true
busyPods: true
dryRun: false
# The keda_* series on /metrics, for dashboards and alerts written for KEDA.
kedaMetrics: true
logLevel: info

# Namespaces whose keda.sh objects KEDA goes on running. KEDA's watchNamespace must name the same ones.
leaveToKeda: []
keda:
  # Where KEDA runs. The default is keda.
  namespace: ""
  # HOST:PORT of its operator, for those namespaces' queries. The default is keda-operator.NAMESPACE.svc:9666,
  # unless forward.to is set.
  operator: ""
  # The Secret there with its certificate. The default is kedaorg-certs.
  secretName: ""

crds:
  plimsoll: true
  # Turn off while KEDA's own chart owns them.
  keda: true

apiService:
  enabled: true

# Also takes custom.metrics.k8s.io. A cluster has room for one provider of that API.
customMetrics:
  enabled: false

# prometheus-adapter's rules.
adapter:
  # Its configuration, or its chart's values.
  config: {}
  # Or a ConfigMap of yours that has them under the key config.yaml.
  existingConfigMap: ""
  prometheusUrl: ""

# Refuses, when it is applied, an object that can never run.
webhook:
  enabled: true

serviceAccount:
  # Turn off to give the rights to an account that exists, in the release's namespace.
  create: true
  # The default is plimsoll.
  name: ""
  # Such as eks.amazonaws.com/role-arn, for IRSA.
  annotations: {}

# With neither certManager nor secretName, Plimsoll makes its own certificates.
tls:
  certManager:
    enabled: false
    # The default is a CA made for this release.
    issuerRef: {}
  # A kubernetes.io/tls Secret of yours, and the PEM of its CA.
  secretName: ""
  caBundle: ""

# Another adapter, for the metrics that Plimsoll does not define.
forward:
  to: ""
  # The PEM of the adapter's CA.
  caBundle: ""
  serverName: ""
  tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token

# An egress proxy, as HTTP_PROXY, HTTPS_PROXY and the items of NO_PROXY.
proxy:
  http: ""
  https: ""
  except: []

hostNetwork: false
ports:
  https: 6443
  metrics: 8080
service:
  port: 443

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The alerts, for the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

networkPolicy:
  enabled: false
  # The peers that may reach ports.https, such as the ipBlock of the control plane. The default is anyone.
  apiServer: []
  # The peers that may reach ports.metrics. The default is the namespace monitoring.
  monitoring: []
  # With rules here, Plimsoll reaches only DNS and these. Include the API server and every backend.
  egress: []

podDisruptionBudget:
  enabled: true

# Set runAsUser, runAsGroup and fsGroup to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile:
    type: RuntimeDefault
# For the container. It is merged over a read-only root, no privilege escalation and no capabilities.
securityContext: {}
# For every object and the pods.
commonLabels: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# The default spreads the pods over nodes and zones where it can. Only topologyKey is needed.
topologySpreadConstraints: []

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Further manifests, as objects or text. They may use templates.
extraObjects: []
