apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakd.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "leakd.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "leakd.labels" . | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ .Values.port | quote }}
        {{- with .Values.config }}
        checksum/config: {{ sha256sum . | quote }}
        {{- end }}
    spec:
      hostPID: true
      # Pods are named from the node's files: leakd never talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      nodeSelector:
        {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations:
        {{- toYaml .Values.tolerations | nindent 8 }}
      containers:
        - name: leakd
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - watch
            # IPv4 and IPv6. Without a token, other pods get only /metrics and /healthz.
            - --listen=:{{ .Values.port }}
            {{- if .Values.tokenSecret }}
            - --listen-token-file=/run/secrets/leakd/token
            {{- end }}
            {{- with .Values.logFormat }}
            - --log-format={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: LEAKD_HOST
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            # Probes need CAP_SYS_ADMIN, and the runtime's AppArmor profile hides the node's processes.
            privileged: true
            readOnlyRootFilesystem: true
          ports:
            - name: http
              containerPort: {{ .Values.port }}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Patient, because a node that is short of memory is slow, and needs leakd most.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          # No CPU limit: a throttled tracer leaves its probes on for longer.
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/leakd}
            - {name: config, mountPath: /etc/leakd, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: container-names, mountPath: /var/log/containers, readOnly: true}
            {{- if .Values.tokenSecret }}
            - {name: token, mountPath: /run/secrets/leakd, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.tokenSecret }}
        - name: token
          secret:
            secretName: {{ . | quote }}
        {{- end }}
        - name: state
          hostPath: {path: {{ .Values.stateFolder | quote }}, type: DirectoryOrCreate}
        - name: config
          configMap: {name: {{ .Release.Name | quote }}, optional: true}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # Only the links' names are read: the logs that they lead to are not mounted.
        - name: container-names
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
