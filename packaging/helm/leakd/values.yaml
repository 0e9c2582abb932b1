image:
  # Where you pushed the archive that `make image` builds.
  repository: localhost/leakd
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The text of leakd.conf. If empty, a ConfigMap named after the release is used where one exists.
config: ""
# With json, the pod's log holds whole findings, and `leakd report FILE...` merges such logs.
# If empty, leakd.conf decides.
logFormat: json
# More arguments for `leakd watch`.
extraArgs: []

# Serves /metrics and /healthz on the pod's addresses, and reports to `kubectl port-forward`.
port: 9464
# A Secret whose key "token" holds 16 characters or more. Clients that send it as a bearer token
# get the reports too, which cover every namespace on the node.
tokenSecret: ""
# Needs the Prometheus operator.
podMonitor:
  enabled: false
  labels: {}
# For Google Cloud Managed Service for Prometheus: a ClusterPodMonitoring, and the alerts.
podMonitoring:
  enabled: false
  interval: 30s
  rules: true

# The node's folder for the history, which outlives the pod.
stateFolder: /var/lib/leakd

# Set no CPU limit: a throttled tracer leaves its probes on for longer, at the targets' cost.
resources:
  requests:
    cpu: 20m
    memory: 128Mi
  limits:
    memory: 512Mi

tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
# The kubelet never evicts a critical pod, so leakd stays through the shortage that it reports.
priorityClassName: system-node-critical
