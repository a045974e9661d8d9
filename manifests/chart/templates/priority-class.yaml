apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gpugate-probe
  labels: {{- include "gpugate.labels" . | nindent 4 }}
value: 0
preemptionPolicy: Never
description: gpugate's probe pods, which never take another pod's place.
