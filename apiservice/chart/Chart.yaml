apiVersion: v2
name: plimsoll
description: A stateless Kubernetes external metrics API server that also runs KEDA's ScaledObjects and ScaledJobs
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
