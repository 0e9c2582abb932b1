{{- if .Values.podMonitoring.enabled }}
# There is no honor_labels here, so a subject keeps its namespace, pod and container only if the
# target has none. A plain PodMonitoring always sets the namespace; this kind need not.
apiVersion: monitoring.googleapis.com/v1
kind: ClusterPodMonitoring
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "leakd.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "leakd.labels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.podMonitoring.interval }}
  targetLabels:
    metadata: [node]
{{- if .Values.podMonitoring.rules }}
---
# Plain Rules would see only the subjects in leakd's own namespace.
apiVersion: monitoring.googleapis.com/v1
kind: ClusterRules
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "leakd.labels" . | nindent 4 }}
spec:
  {{- .Files.Get "leakd-alerts.yml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
