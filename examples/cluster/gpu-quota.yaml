# Inference and training share eight GPUs. Inference is served first, and takes over as training Jobs end.
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingQuota
metadata:
  name: gpus
  namespace: ml
spec:
  selector:
    matchLabels: { pool: gpu }
  limit: 8
  resource: nvidia.com/gpu
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: inference
  namespace: ml
  labels: { pool: gpu }
  annotations:
    plimsoll.dev/priority: "10"
spec:
  scaleTargetRef:
    name: inference
  minReplicaCount: 1
  maxReplicaCount: 8
  pollingInterval: 5
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(inference_requests_in_flight)
        threshold: "4"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: training
  namespace: ml
  labels: { pool: gpu }
spec:
  maxReplicaCount: 4
  jobTargetRef:
    template:
      spec:
        containers:
          - name: train
            image: trainer:1.0
            resources:
              limits: { nvidia.com/gpu: "2" }
  triggers:
    - type: redis
      metadata:
        address: redis.ml.svc:6379
        listName: training-runs
        listLength: "1"
