# Plimsoll in place of prometheus-adapter. docs/prometheus-adapter.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../apiservice
  - ../../apiservice/custom-metrics
configMapGenerator:
  - name: plimsoll-adapter
    namespace: plimsoll
    files: [config.yaml]
    # Plimsoll reloads the file, so an edit need not restart it.
    options: { disableNameSuffixHash: true }
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: plimsoll, namespace: plimsoll}
      spec:
        template:
          spec:
            containers:
              - name: plimsoll
                args:
                  - serve
                  - --adapter-config=/etc/adapter/config.yaml
                  - --prometheus-url=http://prometheus.monitoring.svc:9090
                volumeMounts:
                  - {name: adapter, mountPath: /etc/adapter, readOnly: true}
            volumes:
              - name: adapter
                configMap: {name: plimsoll-adapter}
