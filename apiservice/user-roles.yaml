# Extends Kubernetes' built-in view role, and with it edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [plimsoll.dev]
    resources: [externalmetrics, scalingschedules, scalingquotas, scalinghistories]
    verbs: [get, list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects, scaledjobs]
    verbs: [get, list, watch]
  # So that `plimsoll status` can say that no replica leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [plimsoll]
    verbs: [get]
---
# A definition can use any ClusterTriggerAuthentication and makes Plimsoll connect somewhere, which is more than
# `edit` allows. So this role is not aggregated: bind it to those who may write definitions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-edit
rules:
  - apiGroups: [plimsoll.dev]
    resources: [externalmetrics, scalingschedules, scalingquotas]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [keda.sh]
    resources: [scaledobjects, scaledjobs, triggerauthentications]
    verbs: [get, list, watch, create, update, patch, delete]
