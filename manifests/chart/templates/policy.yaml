apiVersion: gpugate.dev/v1alpha1
kind: GpuGatePolicy
metadata:
  name: default
  labels: {{- include "gpugate.labels" . | nindent 4 }}
spec: {{- toYaml .Values.policy | nindent 2 }}
