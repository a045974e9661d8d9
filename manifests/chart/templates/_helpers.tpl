{{- define "gpugate.labels" -}}
app.kubernetes.io/name: gpugate
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* What all our webhooks have in common. Takes the root context and a route. */}}
{{- define "gpugate.webhook" -}}
{{- $webhook := .root.Values.webhook -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ $webhook.failurePolicy }}
timeoutSeconds: {{ $webhook.timeoutSeconds }}
clientConfig:
  url: {{ printf "%s/%s" (required "set webhook.url to the server's address" $webhook.url | trimSuffix "/") .route | quote }}
  {{- with $webhook.caBundle }}
  caBundle: {{ . | quote }}
  {{- end }}
{{- end }}
