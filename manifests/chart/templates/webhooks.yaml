apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: gpugate
  labels: {{- include "gpugate.labels" . | nindent 4 }}
webhooks:
  - name: nodes.gpugate.dev
    {{- include "gpugate.webhook" (dict "root" . "route" "mutate") | nindent 4 }}
    reinvocationPolicy: IfNeeded
    # Not nodes/status: that would put the server in the path of every heartbeat.
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE, UPDATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gpugate
  labels: {{- include "gpugate.labels" . | nindent 4 }}
webhooks:
  - name: nodes.gpugate.dev
    {{- include "gpugate.webhook" (dict "root" . "route" "validate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE, UPDATE]}
  - name: drivers.gpugate.dev
    {{- include "gpugate.webhook" (dict "root" . "route" "validate") | nindent 4 }}
    rules:
      - {apiGroups: [nvidia.com], apiVersions: ["*"], resources: [clusterpolicies, nvidiadrivers], operations: [CREATE, UPDATE]}
