# `npm start` serves this folder, with an embedded Postgres at the address below. Edits apply as you save.
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  connection: postgres://postgres@127.0.0.1:7432/postgres?sslmode=disable
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: database
spec:
  secretTargetRef:
    - parameter: connection
      name: database
      key: connection
---
apiVersion: plimsoll.dev/v1alpha1
kind: ExternalMetric
metadata:
  name: pending-tasks
spec:
  type: postgresql
  metadata:
    # One series per row, labelled by queue.
    query: SELECT queue, count(*) FILTER (WHERE state = 'pending') AS value FROM tasks GROUP BY queue ORDER BY queue
  authenticationRef:
    name: database
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mailer
spec:
  scaleTargetRef:
    name: mailer
  maxReplicaCount: 20
  triggers:
    - type: postgresql
      metadata:
        query: SELECT count(*) FROM tasks WHERE queue = 'mail' AND state = 'pending'
        targetQueryValue: "100"
      authenticationRef:
        name: database
