# Scales a Deployment between 0 and 30 on its request rate, and keeps at least 5 if Prometheus keeps failing.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: storefront
  namespace: shop
spec:
  scaleTargetRef:
    name: storefront
  maxReplicaCount: 30
  cooldownPeriod: 600
  fallback:
    failureThreshold: 3
    replicas: 5
    behavior: currentReplicasIfHigher
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(rate(ingress_requests_total{service="storefront"}[2m]))
        threshold: "50"
