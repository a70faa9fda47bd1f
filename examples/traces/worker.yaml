# A worker as it is usually set up, for `plimsoll replay`. Its threshold is 30 s of work for a pod that takes 5 s an item.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: worker, namespace: shop }
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 1
  maxReplicaCount: 400
  triggers:
    - type: redis
      metadata: { address: "redis.shop:6379", listName: jobs, listLength: "6" }
