# Plimsoll fills in clientConfig.caBundle and clientConfig.service.path.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: plimsoll
webhooks:
  - name: validate.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    # An outage of Plimsoll must not stop a deploy.
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: plimsoll
        name: plimsoll
        port: 443
    rules:
      - apiGroups: [keda.sh]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [scaledobjects, scaledjobs, triggerauthentications, clustertriggerauthentications]
      - apiGroups: [plimsoll.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources:
          [externalmetrics, scalingschedules, clusterscalingschedules, scalingquotas, clusterscalingquotas]
    # A pause or a finalizer never waits for Plimsoll.
    matchConditions:
      - name: spec-changes
        expression: oldObject == null || object.spec != oldObject.spec
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-webhook
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [plimsoll]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll-webhook
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: plimsoll
