apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds/externalmetrics.plimsoll.dev.yaml
  - crds/scalingschedules.plimsoll.dev.yaml
  - crds/clusterscalingschedules.plimsoll.dev.yaml
  - crds/scalingquotas.plimsoll.dev.yaml
  - crds/clusterscalingquotas.plimsoll.dev.yaml
  - crds/scalinghistories.plimsoll.dev.yaml
  - crds/scaledobjects.keda.sh.yaml
  - crds/scaledjobs.keda.sh.yaml
  - crds/triggerauthentications.keda.sh.yaml
  - crds/clustertriggerauthentications.keda.sh.yaml
  - rbac.yaml
  - user-roles.yaml
  - deployment.yaml
  - service.yaml
  - apiservice.yaml
  - webhook.yaml
labels:
  - pairs:
      app.kubernetes.io/name: plimsoll
images:
  # Add `newName` with the repository that you pushed the image to.
  - name: plimsoll
    newTag: 0.2.0
