# Scales a Deployment between 0 and 30 on its request rate, and holds it at 5 if Prometheus keeps failing.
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
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(rate(ingress_requests_total{service="storefront"}[2m]))
        threshold: "50"
        # A series that vanishes is then an error, and not a reason to scale to zero.
        ignoreNullValues: "false"
