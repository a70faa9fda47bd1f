# An HPA of your own on an SQS queue. The role comes from Plimsoll's pod identity, which needs
# --allow-pod-identity=shop.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: aws
  namespace: shop
spec:
  podIdentity:
    provider: aws
    roleArn: arn:aws:iam::123456789012:role/read-orders-queue
---
apiVersion: plimsoll.dev/v1alpha1
kind: ExternalMetric
metadata:
  name: orders-backlog
  namespace: shop
spec:
  type: aws-sqs-queue
  metadata:
    queueURL: https://sqs.eu-west-1.amazonaws.com/123456789012/orders
    awsRegion: eu-west-1
  authenticationRef:
    name: aws
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: order-worker
  namespace: shop
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: order-worker
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: orders-backlog
        target:
          type: AverageValue
          averageValue: "100"
