{{- if hasPrefix "system-" .Values.priorityClassName }}
# Some clusters, such as GKE's, admit a critical pod outside kube-system only under a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakd.labels" . | nindent 4 }}
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName | quote }}]
{{- end }}
