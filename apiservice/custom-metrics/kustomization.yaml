# Apply this beside `apiservice` to serve custom.metrics.k8s.io. A cluster has room for one provider of that API.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - apiservices.yaml
labels:
  - pairs:
      app.kubernetes.io/name: plimsoll
