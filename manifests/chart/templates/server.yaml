{{- if not .Values.webhook.url }}
{{- if .Values.webhook.caBundle }}{{ fail "webhook.caBundle is for a server outside the cluster: set webhook.url too" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "gpugate.selector" . | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- include "gpugate.selector" . | nindent 8 }}
    spec:
      serviceAccountName: gpugate
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      {{- include "gpugate.pod" . | nindent 6 }}
      # Preferences only, so that a cluster of one node still works.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "gpugate.selector" . | nindent 20 }}
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              preference:
                matchExpressions:
                  - {key: gpugate.dev/state, operator: DoesNotExist}
      containers:
        - {{ include "gpugate.container" . | indent 10 | trim }}
          args:
            - --listen=:{{ .Values.webhook.port }}
            {{- if .Values.certManager.enabled }}
            - --tls-cert-file=/tls/tls.crt
            - --tls-key-file=/tls/tls.key
            {{- else }}
            - --tls-secret=gpugate-tls
            - --tls-name=gpugate.{{ .Release.Namespace }}.svc
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.webhook.port }}}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            failureThreshold: 6
          lifecycle:
            # Reviews keep coming until the API servers have seen the endpoint go.
            preStop:
              sleep: {seconds: 5}
      {{- if .Values.certManager.enabled }}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: gpugate-serving}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate") | nindent 2 }}
spec:
  selector: {{- include "gpugate.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
{{- if hasPrefix "system-" .Values.priorityClassName }}
---
# Some clusters, GKE among them, admit pods of a system class outside kube-system only under a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate") | nindent 2 }}
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "gpugate.metadata" (dict "root" . "name" "gpugate") | nindent 2 }}
spec:
  maxUnavailable: 1
  # A broken replica must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gpugate.selector" . | nindent 6 }}
{{- end }}
