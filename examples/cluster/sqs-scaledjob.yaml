# One long Job per SQS message. Messages in flight count, so a running Job is never doubled.
apiVersion: v1
kind: Secret
metadata:
  name: encoder-aws
  namespace: video
stringData:
  id: replace-with-a-key-id
  key: replace-with-its-secret
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: encoder-aws
  namespace: video
spec:
  secretTargetRef:
    - { parameter: awsAccessKeyID, name: encoder-aws, key: id }
    - { parameter: awsSecretAccessKey, name: encoder-aws, key: key }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: encode
  namespace: video
spec:
  pollingInterval: 10
  maxReplicaCount: 50
  jobTargetRef:
    backoffLimit: 0
    template:
      spec:
        restartPolicy: Never
        containers:
          - name: encoder
            image: encoder:1.4
            env:
              - name: QUEUE_URL
                value: https://sqs.eu-west-1.amazonaws.com/123456789012/videos
  triggers:
    - type: aws-sqs-queue
      metadata:
        queueURLFromEnv: QUEUE_URL
        awsRegion: eu-west-1
        queueLength: "1"
      authenticationRef:
        name: encoder-aws
