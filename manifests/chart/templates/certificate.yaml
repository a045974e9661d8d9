{{- if include "gpugate.selfIssued" . }}
# The server fills it. It is made here so that the server needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate-tls") | nindent 2 }}
type: Opaque
{{- else if .Values.certManager.enabled }}
# A long-lived authority, so that renewing the server's certificate does not change what must be trusted.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate-bootstrap") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: gpugate
  duration: 87600h0m0s
  secretName: gpugate-ca
  issuerRef: {name: gpugate-bootstrap}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate") | nindent 2 }}
spec:
  ca: {secretName: gpugate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate") | nindent 2 }}
spec:
  dnsNames: [gpugate.{{ .Release.Namespace }}.svc]
  secretName: gpugate-serving
  issuerRef: {name: gpugate}
{{- end }}
