# Format v2: objects as the release 8d91ddb left them in a cluster. Never edit this file to suit a later release.
# The address of the backend and the name of the namespace are replaced, and the fields that Kubernetes assigns are left out.
apiVersion: keda.sh/v1alpha1
kind: ClusterTriggerAuthentication
metadata:
  annotations:
    plimsoll.dev/allowed-namespaces: NAMESPACE
  generation: 1
  name: shared
  uid: 622d9974-63a6-4b66-b273-8abc6e2ed88c
spec:
  secretTargetRef:
    - key: bearerToken
      name: shared
      parameter: bearerToken
---
apiVersion: plimsoll.dev/v1alpha1
kind: ClusterScalingSchedule
metadata:
  generation: 1
  name: night
  uid: ea6bd2ac-2b9b-4bb3-a3f1-b6b799fe52ad
spec:
  namespaceSelector: {}
  selector:
    matchLabels:
      tier: night
  windows:
    - maxReplicas: 0
      name: closed
      until: 2099-01-01T00:00:00Z
status:
  conditions:
    - message: The ClusterScalingSchedule is valid and in effect
      reason: ClusterScalingScheduleReady
      status: "True"
      type: Ready
  inForce:
    - maxReplicas: 0
      name: closed
      until: 2099-01-01T00:00:00Z
  nextChange: 2099-01-01T00:00:00Z
  observedGeneration: 1
  selects:
    namespaceSelector: {}
    selector:
      matchLabels:
        tier: night
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingSchedule
metadata:
  generation: 1
  name: floor
  uid: 32b1bd22-9a06-4567-9d42-85666ee0725f
spec:
  selector:
    matchLabels:
      tier: floor
  windows:
    - minReplicas: 3
      name: launch
      until: 2099-01-01T00:00:00Z
status:
  conditions:
    - message: The ScalingSchedule is valid and in effect
      reason: ScalingScheduleReady
      status: "True"
      type: Ready
  inForce:
    - minReplicas: 3
      name: launch
      until: 2099-01-01T00:00:00Z
  nextChange: 2099-01-01T00:00:00Z
  observedGeneration: 1
  selects:
    selector:
      matchLabels:
        tier: floor
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingSchedule
metadata:
  generation: 1
  name: frozen
  uid: a86d74cf-dc2f-422d-972c-481d8aff4f9b
spec:
  selector:
    matchLabels:
      tier: frozen
  windows:
    - name: upgrade
      pause: true
      until: 2099-01-01T00:00:00Z
status:
  conditions:
    - message: The ScalingSchedule is valid and in effect
      reason: ScalingScheduleReady
      status: "True"
      type: Ready
  inForce:
    - name: upgrade
      pause: true
      until: 2099-01-01T00:00:00Z
  nextChange: 2099-01-01T00:00:00Z
  observedGeneration: 1
  selects:
    selector:
      matchLabels:
        tier: frozen
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingSchedule
metadata:
  generation: 1
  name: office-hours
  uid: 671120dc-a976-4efd-9960-528574f648ca
spec:
  selector:
    matchLabels:
      tier: office
  windows:
    - end: 0 18 * * 1-5
      minReplicas: 4
      name: day
      start: 0 8 * * 1-5
      timezone: Europe/Oslo
status:
  conditions:
    - message: The ScalingSchedule is valid and in effect
      reason: ScalingScheduleReady
      status: "True"
      type: Ready
  nextChange: 2026-12-31T07:00:00Z
  observedGeneration: 1
  selects:
    selector:
      matchLabels:
        tier: office
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: floor
spec:
  replicas: 3
  selector:
    matchLabels:
      app: floor
  template:
    metadata:
      labels:
        app: floor
    spec:
      containers:
        - name: main
          image: worker:1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: frozen
spec:
  replicas: 2
  selector:
    matchLabels:
      app: frozen
  template:
    metadata:
      labels:
        app: frozen
    spec:
      containers:
        - name: main
          image: worker:1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: night
spec:
  replicas: 0
  selector:
    matchLabels:
      app: night
  template:
    metadata:
      labels:
        app: night
    spec:
      containers:
        - name: main
          image: worker:1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spared
spec:
  replicas: 3
  selector:
    matchLabels:
      app: spared
  template:
    metadata:
      labels:
        app: spared
    spec:
      containers:
        - name: main
          image: worker:1
---
apiVersion: v1
kind: Pod
metadata:
  name: spared-b77dc4fdf-9lfbm
  uid: 2a4219c7-54e6-4bc7-86c3-ab708d02174d
  labels:
    app: spared
    pod-template-hash: b77dc4fdf
  annotations:
    controller.kubernetes.io/pod-deletion-cost: "2147483647"
    plimsoll.dev/busy: "5"
spec:
  containers:
    - name: main
      image: worker:1
---
apiVersion: v1
kind: Pod
metadata:
  name: spared-b77dc4fdf-krgcv
  uid: e25c5935-a251-421c-bdb5-69665d628591
  labels:
    app: spared
    pod-template-hash: b77dc4fdf
  annotations:
    controller.kubernetes.io/pod-deletion-cost: "2147483647"
    plimsoll.dev/busy: ""
spec:
  containers:
    - name: main
      image: worker:1
---
apiVersion: v1
kind: Pod
metadata:
  name: spared-b77dc4fdf-wrzz4
  uid: 4ec63f38-70f8-4eb3-bd36-88ba5d821f00
  labels:
    app: spared
    pod-template-hash: b77dc4fdf
spec:
  containers:
    - name: main
      image: worker:1
---
apiVersion: plimsoll.dev/v1alpha1
kind: ExternalMetric
metadata:
  generation: 1
  name: shared
  uid: 89f59ffb-9b9b-4fa8-9db2-da784a892124
spec:
  authenticationRef:
    kind: ClusterTriggerAuthentication
    name: shared
  metadata:
    authModes: bearer
    query: shared
    serverAddress: http://backend.invalid:9090
    threshold: "1"
  type: prometheus
status:
  conditions:
    - message: The ExternalMetric is valid and in effect
      reason: ExternalMetricReady
      status: "True"
      type: Ready
  observedGeneration: 1
  series: 1
  time: 2026-12-31T05:54:57Z
  value: "7"
---
apiVersion: plimsoll.dev/v1alpha1
kind: ExternalMetric
metadata:
  generation: 1
  name: working
  uid: 9c3b2477-a7db-4360-bb47-fe8d4a761152
spec:
  metadata:
    query: working
    serverAddress: http://backend.invalid:9090
    threshold: "1"
  type: prometheus
status:
  conditions:
    - message: The ExternalMetric is valid and in effect
      reason: ExternalMetricReady
      status: "True"
      type: Ready
  observedGeneration: 1
  series: 0
  time: 2026-12-31T05:54:57Z
  value: "0"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  generation: 1
  labels:
    tier: floor
  name: floor
  uid: 75d69e9a-0e3d-4ff7-96ae-c8441dae5f9c
spec:
  cooldownPeriod: 1
  maxReplicaCount: 10
  pollingInterval: 1
  scaleTargetRef:
    name: floor
  triggers:
    - metadata:
        query: floor
        serverAddress: http://backend.invalid:9090
        threshold: "1"
      type: prometheus
status:
  admittedFor: NAMESPACE/apps/deployment/floor
  authenticationsTypes: ""
  conditions:
    - message: The ScaledObject is valid and in effect
      reason: ScaledObjectReady
      status: "True"
      type: Ready
    - message: A trigger is active
      reason: ScalerActive
      status: "True"
      type: Active
    - message: No fallback applies
      reason: NoFallbackFound
      status: "False"
      type: Fallback
    - message: No annotation pauses it
      reason: ScaledObjectUnpaused
      status: "False"
      type: Paused
    - message: The HPA is scaling the target
      reason: HPAActive
      status: "True"
      type: HPAActive
    - message: NAMESPACE/apps/deployment/floor
      reason: WorkloadAdmitted
      status: "True"
      type: Admitted
    - message: At least 3 by the window launch of ScalingSchedule floor; the next change is at 2099-01-01T00:00:00Z
      reason: WindowOpen
      status: "True"
      type: Scheduled
  externalMetricNames:
    - s0-prometheus
  hpaName: keda-hpa-floor
  lastActiveTime: 2026-12-31T05:55:00.105Z
  observedGeneration: 1
  originalReplicaCount: 1
  scaleTargetGVKR:
    group: apps
    kind: Deployment
    resource: deployments
    version: v1
  scaleTargetKind: apps/v1.Deployment
  schedule:
    minReplicas: 3
    nextChange: 2099-01-01T00:00:00Z
    windows:
      - launch of ScalingSchedule floor
  triggers:
    - metric: s0-prometheus
      time: 2026-12-31T05:55:00Z
      value: "1"
  triggersActivity:
    s0-prometheus:
      isActive: true
  triggersTypes: prometheus
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  generation: 1
  labels:
    tier: frozen
  name: frozen
  uid: e8134f29-7b6f-493f-aef2-5dfd7dbd4e01
spec:
  cooldownPeriod: 1
  maxReplicaCount: 10
  pollingInterval: 1
  scaleTargetRef:
    name: frozen
  triggers:
    - metadata:
        query: frozen
        serverAddress: http://backend.invalid:9090
        threshold: "1"
      type: prometheus
status:
  admittedFor: NAMESPACE/apps/deployment/frozen
  authenticationsTypes: ""
  conditions:
    - message: The ScaledObject is valid and in effect
      reason: ScaledObjectReady
      status: "True"
      type: Ready
    - message: A trigger is active
      reason: ScalerActive
      status: "True"
      type: Active
    - message: No fallback applies
      reason: NoFallbackFound
      status: "False"
      type: Fallback
    - message: No annotation pauses it
      reason: ScaledObjectUnpaused
      status: "False"
      type: Paused
    - message: The HPA is scaling the target
      reason: HPAActive
      status: "True"
      type: HPAActive
    - message: NAMESPACE/apps/deployment/frozen
      reason: WorkloadAdmitted
      status: "True"
      type: Admitted
    - message: Paused by the window upgrade of ScalingSchedule frozen; the next change is at 2099-01-01T00:00:00Z
      reason: WindowPauses
      status: "True"
      type: Scheduled
  externalMetricNames:
    - s0-prometheus
  hpaName: keda-hpa-frozen
  lastActiveTime: 2026-12-31T05:55:01.218Z
  observedGeneration: 1
  originalReplicaCount: 2
  scaleTargetGVKR:
    group: apps
    kind: Deployment
    resource: deployments
    version: v1
  scaleTargetKind: apps/v1.Deployment
  schedule:
    nextChange: 2099-01-01T00:00:00Z
    pause: true
    windows:
      - upgrade of ScalingSchedule frozen
  triggers:
    - metric: s0-prometheus
      time: 2026-12-31T05:55:01Z
      value: "2"
  triggersActivity:
    s0-prometheus:
      isActive: true
  triggersTypes: prometheus
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  generation: 1
  labels:
    tier: night
  name: night
  uid: 9293a43a-4aed-4141-9e2a-45f8723fe3ea
spec:
  cooldownPeriod: 1
  maxReplicaCount: 10
  pollingInterval: 1
  scaleTargetRef:
    name: night
  triggers:
    - metadata:
        query: night
        serverAddress: http://backend.invalid:9090
        threshold: "1"
      type: prometheus
status:
  admittedFor: NAMESPACE/apps/deployment/night
  authenticationsTypes: ""
  conditions:
    - message: The ScaledObject is valid and in effect
      reason: ScaledObjectReady
      status: "True"
      type: Ready
    - message: A trigger is active
      reason: ScalerActive
      status: "True"
      type: Active
    - message: No fallback applies
      reason: NoFallbackFound
      status: "False"
      type: Fallback
    - message: No annotation pauses it
      reason: ScaledObjectUnpaused
      status: "False"
      type: Paused
    - message: The HPA rests while the target is at zero
      reason: ScalingDisabled
      status: "True"
      type: HPAActive
    - message: NAMESPACE/apps/deployment/night
      reason: WorkloadAdmitted
      status: "True"
      type: Admitted
    - message: At most 0 by the window closed of ClusterScalingSchedule night; the next change is at 2099-01-01T00:00:00Z
      reason: WindowOpen
      status: "True"
      type: Scheduled
  externalMetricNames:
    - s0-prometheus
  hpaName: keda-hpa-night
  lastActiveTime: 2026-12-31T05:55:01.037Z
  observedGeneration: 1
  originalReplicaCount: 1
  scaleTargetGVKR:
    group: apps
    kind: Deployment
    resource: deployments
    version: v1
  scaleTargetKind: apps/v1.Deployment
  schedule:
    maxReplicas: 0
    nextChange: 2099-01-01T00:00:00Z
    windows:
      - closed of ClusterScalingSchedule night
  triggers:
    - metric: s0-prometheus
      time: 2026-12-31T05:55:01Z
      value: "5"
  triggersActivity:
    s0-prometheus:
      isActive: true
  triggersTypes: prometheus
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  annotations:
    plimsoll.dev/busy-pods: working
  finalizers:
    - finalizer.keda.sh
  generation: 1
  name: spared
  uid: d3d41010-a7c1-40b5-992e-f97898ad9539
spec:
  cooldownPeriod: 1
  maxReplicaCount: 10
  pollingInterval: 1
  scaleTargetRef:
    name: spared
  triggers:
    - metadata:
        query: spared
        serverAddress: http://backend.invalid:9090
        threshold: "1"
      type: prometheus
status:
  admittedFor: NAMESPACE/apps/deployment/spared
  authenticationsTypes: ""
  conditions:
    - message: The ScaledObject is valid and in effect
      reason: ScaledObjectReady
      status: "True"
      type: Ready
    - message: A trigger is active
      reason: ScalerActive
      status: "True"
      type: Active
    - message: No fallback applies
      reason: NoFallbackFound
      status: "False"
      type: Fallback
    - message: No annotation pauses it
      reason: ScaledObjectUnpaused
      status: "False"
      type: Paused
    - message: The HPA is scaling the target
      reason: HPAActive
      status: "True"
      type: HPAActive
    - message: NAMESPACE/apps/deployment/spared
      reason: WorkloadAdmitted
      status: "True"
      type: Admitted
    - message: It has 2 busy pods
      reason: PodsBusy
      status: "True"
      type: BusyPods
  externalMetricNames:
    - s0-prometheus
  hpaName: keda-hpa-spared
  lastActiveTime: 2026-12-31T05:55:01.193Z
  observedGeneration: 1
  originalReplicaCount: 1
  scaleTargetGVKR:
    group: apps
    kind: Deployment
    resource: deployments
    version: v1
  scaleTargetKind: apps/v1.Deployment
  triggers:
    - metric: s0-prometheus
      time: 2026-12-31T05:55:01Z
      value: "3"
  triggersActivity:
    s0-prometheus:
      isActive: true
  triggersTypes: prometheus
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  generation: 1
  name: numbered
  uid: 580e44ca-d226-45b5-b1a5-f5ef82202b44
spec:
  jobTargetRef:
    template:
      spec:
        containers:
          - image: worker:1
            name: main
        restartPolicy: Never
  pollingInterval: 1
  successfulJobsHistoryLimit: 0
  triggers:
    - metadata:
        query: numbered
        serverAddress: http://backend.invalid:9090
        threshold: "1"
      type: prometheus
status:
  authenticationsTypes: ""
  conditions:
    - message: The ScaledJob is valid and in effect
      reason: ScaledJobReady
      status: "True"
      type: Ready
    - message: No trigger is active
      reason: ScalerNotActive
      status: "False"
      type: Active
    - status: Unknown
      type: Fallback
    - message: No annotation pauses it
      reason: ScaledJobUnpaused
      status: "False"
      type: Paused
    - message: New Jobs get numbers above 2
      reason: UpTo2
      status: "True"
      type: JobsNumbered
  lastActiveTime: 2026-12-31T05:54:57.819Z
  lastJobNumber: 2
  observedGeneration: 1
  templateCheck:
    generation: 1
  triggers:
    - metric: s0-prometheus
      time: 2026-12-31T05:55:05Z
      value: "0"
  triggersActivity:
    s0-prometheus:
      isActive: false
  triggersTypes: prometheus
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  generation: 1
  name: running
  uid: 92171343-0677-4f93-b58f-dbf0936874d1
spec:
  jobTargetRef:
    template:
      spec:
        containers:
          - image: worker:1
            name: main
        restartPolicy: Never
  pollingInterval: 1
  triggers:
    - metadata:
        query: running
        serverAddress: http://backend.invalid:9090
        threshold: "1"
      type: prometheus
status:
  authenticationsTypes: ""
  conditions:
    - message: The ScaledJob is valid and in effect
      reason: ScaledJobReady
      status: "True"
      type: Ready
    - message: A trigger is active
      reason: ScalerActive
      status: "True"
      type: Active
    - status: Unknown
      type: Fallback
    - message: No annotation pauses it
      reason: ScaledJobUnpaused
      status: "False"
      type: Paused
  lastActiveTime: 2026-12-31T05:54:57.831Z
  observedGeneration: 1
  templateCheck:
    generation: 1
  triggers:
    - metric: s0-prometheus
      time: 2026-12-31T05:54:57Z
      value: "1"
  triggersActivity:
    s0-prometheus:
      isActive: true
  triggersTypes: prometheus
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keda-hpa-floor
  uid: 458ccb1e-2397-4ead-94f4-5af4d169bf33
  labels:
    app.kubernetes.io/managed-by: keda-operator
    app.kubernetes.io/name: keda-hpa-floor
    app.kubernetes.io/part-of: floor
    app.kubernetes.io/version: 0.1.0
    scaledobject.keda.sh/name: floor
    tier: floor
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      name: floor
      uid: 75d69e9a-0e3d-4ff7-96ae-c8441dae5f9c
      controller: true
      blockOwnerDeletion: true
spec:
  scaleTargetRef:
    kind: Deployment
    name: floor
    apiVersion: apps/v1
  minReplicas: 3
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric:
          name: s0-prometheus
          selector:
            matchLabels:
              scaledobject.keda.sh/name: floor
        target:
          type: AverageValue
          averageValue: "1"
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keda-hpa-frozen
  uid: e6c5b60d-6d68-405f-b6d4-cb2390cece76
  labels:
    app.kubernetes.io/managed-by: keda-operator
    app.kubernetes.io/name: keda-hpa-frozen
    app.kubernetes.io/part-of: frozen
    app.kubernetes.io/version: 0.1.0
    scaledobject.keda.sh/name: frozen
    tier: frozen
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      name: frozen
      uid: e8134f29-7b6f-493f-aef2-5dfd7dbd4e01
      controller: true
      blockOwnerDeletion: true
spec:
  scaleTargetRef:
    kind: Deployment
    name: frozen
    apiVersion: apps/v1
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric:
          name: s0-prometheus
          selector:
            matchLabels:
              scaledobject.keda.sh/name: frozen
        target:
          type: AverageValue
          averageValue: "1"
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 0
      selectPolicy: Disabled
      policies:
        - type: Pods
          value: 4
          periodSeconds: 15
        - type: Percent
          value: 100
          periodSeconds: 15
    scaleDown:
      selectPolicy: Disabled
      policies:
        - type: Percent
          value: 100
          periodSeconds: 15
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keda-hpa-night
  uid: ad9497bd-de0c-4d94-bc58-68dec37a655c
  labels:
    app.kubernetes.io/managed-by: keda-operator
    app.kubernetes.io/name: keda-hpa-night
    app.kubernetes.io/part-of: night
    app.kubernetes.io/version: 0.1.0
    scaledobject.keda.sh/name: night
    tier: night
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      name: night
      uid: 9293a43a-4aed-4141-9e2a-45f8723fe3ea
      controller: true
      blockOwnerDeletion: true
spec:
  scaleTargetRef:
    kind: Deployment
    name: night
    apiVersion: apps/v1
  minReplicas: 1
  maxReplicas: 1
  metrics:
    - type: External
      external:
        metric:
          name: s0-prometheus
          selector:
            matchLabels:
              scaledobject.keda.sh/name: night
        target:
          type: AverageValue
          averageValue: "1"
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keda-hpa-spared
  uid: 9b5361d0-fa1a-42f4-838b-ea422c285907
  labels:
    app.kubernetes.io/managed-by: keda-operator
    app.kubernetes.io/name: keda-hpa-spared
    app.kubernetes.io/part-of: spared
    app.kubernetes.io/version: 0.1.0
    scaledobject.keda.sh/name: spared
  annotations:
    plimsoll.dev/busy-pods: working
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      name: spared
      uid: d3d41010-a7c1-40b5-992e-f97898ad9539
      controller: true
      blockOwnerDeletion: true
spec:
  scaleTargetRef:
    kind: Deployment
    name: spared
    apiVersion: apps/v1
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric:
          name: s0-prometheus
          selector:
            matchLabels:
              scaledobject.keda.sh/name: spared
        target:
          type: AverageValue
          averageValue: "1"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: running-921713-1
  uid: c97eea71-5e86-49dc-bf0d-d4149e4e05ae
  generation: 1
  labels:
    app.kubernetes.io/managed-by: keda-operator
    app.kubernetes.io/name: running
    app.kubernetes.io/part-of: running
    app.kubernetes.io/version: 0.1.0
    scaledjob.keda.sh/name: running
  annotations:
    plimsoll.dev/template-hash: v1-f3888a65107a3d89a20fd3b2a604088e
    scaledjob.keda.sh/generation: "1"
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledJob
      name: running
      uid: 92171343-0677-4f93-b58f-dbf0936874d1
      controller: true
      blockOwnerDeletion: true
spec:
  parallelism: 1
  completions: 1
  backoffLimit: 6
  manualSelector: false
  template:
    metadata:
      generateName: running-
      labels:
        scaledjob.keda.sh/name: running
    spec:
      containers:
        - name: main
          image: worker:1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          imagePullPolicy: IfNotPresent
      restartPolicy: Never
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      securityContext: {}
      schedulerName: default-scheduler
  completionMode: NonIndexed
  suspend: false
  podReplacementPolicy: TerminatingOrFailed
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingHistory
metadata:
  generation: 1
  name: scaledjob-numbered
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledJob
      name: numbered
      uid: 580e44ca-d226-45b5-b1a5-f5ef82202b44
  uid: 894dc683-4a8b-450b-84e6-cb2a6f2a4ee3
spec:
  changes:
    - by: Plimsoll
      from: 0
      message: "2 / 1 per Job = 2 wanted, of 100 allowed; default: min(2 wanted - 0 running, 2 queued) = 2"
      reason: JobsCreated
      time: 2026-12-31T05:54:57.819Z
      to: 2
      values:
        - name: s0-prometheus
          per: Job
          target: 1
          value: 2
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingHistory
metadata:
  generation: 1
  name: scaledjob-running
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledJob
      name: running
      uid: 92171343-0677-4f93-b58f-dbf0936874d1
  uid: dd731a26-e218-44ba-a012-dce8feb8a651
spec:
  changes:
    - by: Plimsoll
      from: 0
      message: "1 / 1 per Job = 1 wanted, of 100 allowed; default: min(1 wanted - 0 running, 1 queued) = 1"
      reason: JobsCreated
      time: 2026-12-31T05:54:57.831Z
      to: 1
      values:
        - name: s0-prometheus
          per: Job
          target: 1
          value: 1
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingHistory
metadata:
  generation: 1
  name: scaledobject-floor
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      name: floor
      uid: 75d69e9a-0e3d-4ff7-96ae-c8441dae5f9c
  uid: f67913c6-4826-410b-9005-40de2f4922fa
spec:
  changes:
    - by: Plimsoll
      from: 1
      message: raised by the window launch of ScalingSchedule floor
      reason: ScheduleFloor
      time: 2026-12-31T05:55:00.307Z
      to: 3
      values:
        - name: s0-prometheus
          per: pod
          target: 1
          value: 1
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingHistory
metadata:
  generation: 3
  name: scaledobject-night
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      name: night
      uid: 9293a43a-4aed-4141-9e2a-45f8723fe3ea
  uid: 6534034f-9d16-48c7-9427-d000266e560b
spec:
  changes:
    - by: HPA
      from: 1
      message: followed s0-prometheus, limited by the scale-up policy
      reason: Metric
      time: 2026-12-31T05:54:58Z
      to: 4
      values:
        - name: s0-prometheus
          per: pod
          target: 1
          value: 5
    - by: HPA
      from: 4
      message: followed s0-prometheus
      reason: Metric
      time: 2026-12-31T05:55:00Z
      to: 5
      values:
        - name: s0-prometheus
          per: pod
          target: 1
          value: 5
    - by: Plimsoll
      from: 5
      message: lowered by the window closed of ClusterScalingSchedule night
      reason: ScheduleCeiling
      time: 2026-12-31T05:55:00.337Z
      to: 0
      values:
        - name: s0-prometheus
          per: pod
          target: 1
          value: 5
---
apiVersion: plimsoll.dev/v1alpha1
kind: ScalingHistory
metadata:
  generation: 1
  name: scaledobject-spared
  ownerReferences:
    - apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      name: spared
      uid: d3d41010-a7c1-40b5-992e-f97898ad9539
  uid: d5d532d1-0f56-4e26-b0eb-66b00545cb0e
spec:
  changes:
    - by: HPA
      from: 1
      message: followed s0-prometheus
      reason: Metric
      time: 2026-12-31T05:54:59Z
      to: 3
      values:
        - name: s0-prometheus
          per: pod
          target: 1
          value: 3
