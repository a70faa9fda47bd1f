# The chart gets these rules from `npm run generate`. It leaves out those below "Only with VALUE:" when that is off.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll
  namespace: plimsoll
---
# What Plimsoll does in each namespace that it watches.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-workloads
rules:
  - apiGroups: [plimsoll.dev]
    resources: [externalmetrics, scalingschedules, scalingquotas]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects, scaledjobs, triggerauthentications]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets, configmaps, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, limitranges]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]

  # Only with controllers:
  - apiGroups: [plimsoll.dev]
    resources: [externalmetrics/status, scalingschedules/status, scalingquotas/status]
    verbs: [patch]
  - apiGroups: [plimsoll.dev]
    resources: [scalinghistories]
    verbs: [get, create, update]
  # Before it scales, Plimsoll makes sure that its watch is not behind.
  - apiGroups: [keda.sh]
    resources: [scaledobjects, scaledjobs]
    verbs: [get]
  - apiGroups: [plimsoll.dev]
    resources: [scalingquotas]
    verbs: [get]
  # These patches are for finalizers.
  - apiGroups: [keda.sh]
    resources: [scaledobjects, scaledjobs, triggerauthentications]
    verbs: [patch]
  - apiGroups: [eventing.keda.sh]
    resources: [cloudeventsources]
    verbs: [list, watch, patch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects/status, scaledjobs/status]
    verbs: [patch]
  # Some clusters ask for this before an owner reference may set blockOwnerDeletion.
  - apiGroups: [keda.sh]
    resources: [scaledobjects/finalizers]
    verbs: [update]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [update]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]

  # Only with scaledJobs:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [keda.sh]
    resources: [scaledjobs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]

  # Only with busyPods:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-workloads
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll-workloads
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-cluster
rules:
  - apiGroups: [plimsoll.dev]
    resources: [clusterscalingschedules, clusterscalingquotas]
    verbs: [list, watch]
  # For the namespaceSelector of a ClusterScalingSchedule or ClusterScalingQuota.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [clustertriggerauthentications]
    verbs: [list, watch]

  # Only with controllers:
  - apiGroups: [plimsoll.dev]
    resources: [clusterscalingschedules/status, clusterscalingquotas/status]
    verbs: [patch]
  - apiGroups: [plimsoll.dev]
    resources: [clusterscalingquotas]
    verbs: [get]
  - apiGroups: [keda.sh]
    resources: [clustertriggerauthentications]
    verbs: [patch]
  - apiGroups: [eventing.keda.sh]
    resources: [clustercloudeventsources]
    verbs: [list, watch, patch]
  # A KEDA operator can have any Lease, and the pod that holds it says which namespaces it watches.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll-cluster
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-auth-delegator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll-auth-reader
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-leader
  namespace: plimsoll
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll-leader
  namespace: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll-leader
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
---
# What ClusterTriggerAuthentications refer to.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-cluster-objects
  namespace: plimsoll
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll-cluster-objects
  namespace: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll-cluster-objects
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
---
# This role and the next are not needed with mounted certificates.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-ca
  namespace: plimsoll
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [plimsoll-ca]
    verbs: [list, watch, patch]
  # RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll-ca
  namespace: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll-ca
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
---
# Keeps the APIService's caBundle right.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-ca-bundle
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.external.metrics.k8s.io]
    verbs: [list, watch, patch]
  # To notice when these are installed. Only custom-metrics/ lets it write them.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.custom.metrics.k8s.io, v1beta2.custom.metrics.k8s.io]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-ca-bundle
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll-ca-bundle
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
