# For Google Cloud Managed Service for Prometheus: apply this after leakd.yaml.
# Made from the Helm chart by packaging/scripts/manifest.
---
# There is no honor_labels here, so a subject keeps its namespace, pod and container only if the
# target has none. A plain PodMonitoring always sets the namespace; this kind need not.
apiVersion: monitoring.googleapis.com/v1
kind: ClusterPodMonitoring
metadata:
  name: "leakd"
  labels:
    app.kubernetes.io/name: leakd
    app.kubernetes.io/instance: "leakd"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: leakd
      app.kubernetes.io/instance: "leakd"
  endpoints:
    - port: http
      interval: 30s
  targetLabels:
    metadata: [node]
---
# Plain Rules would see only the subjects in leakd's own namespace.
apiVersion: monitoring.googleapis.com/v1
kind: ClusterRules
metadata:
  name: "leakd"
  labels:
    app.kubernetes.io/name: leakd
    app.kubernetes.io/instance: "leakd"
spec:
  groups:
  - name: leakd-findings
    rules:
    - alert: LeakdMemoryLeak
      annotations:
        description: Run 'leakd report' on that host for the code to blame.
        summary: '{{ $labels.name }}{{ with $labels.pod }} in {{ $labels.namespace }}/{{
          . }}{{ end }} on {{ $labels.instance }} leaks {{ $value | humanize1024 }}B
          an hour'
      expr: leakd_subject_growth_bytes_per_second * 3600 and leakd_subject_leaking >
        0
      for: 1m
      labels:
        severity: warning
    - alert: LeakdLimitNear
      annotations:
        description: Drain or restart it. The evidence is on disk, and 'leakd report'
          still shows it afterwards.
        summary: '{{ $labels.name }}{{ with $labels.pod }} in {{ $labels.namespace }}/{{
          . }}{{ end }} on {{ $labels.instance }} will hit its limit in {{ $value |
          humanizeDuration }}'
      expr: leakd_subject_time_to_limit_seconds < 2 * 3600 and leakd_subject_leaking
        > 0
      for: 1m
      labels:
        severity: critical
    - alert: LeakdOOMKill
      annotations:
        description: Run 'leakd report' on that host for what was growing.
        summary: '{{ $labels.name }}{{ with $labels.pod }} in {{ $labels.namespace }}/{{
          . }}{{ end }} on {{ $labels.instance }} was killed for lack of memory'
      expr: time() - leakd_subject_oom_kill_timestamp_seconds < 15 * 60
      labels:
        severity: warning
  - name: leakd-health
    rules:
    - alert: LeakdDown
      annotations:
        summary: leakd on {{ $labels.instance }} does not answer
      expr: up == 0 and on (job, instance) last_over_time(leakd_build_info[1h])
      for: 5m
      labels:
        severity: warning
    - alert: LeakdSurveyStuck
      annotations:
        summary: leakd on {{ $labels.instance }} has stopped surveying, so its findings
          are stale
      expr: leakd_survey_age_seconds > 3 * leakd_survey_interval_seconds + 30
      for: 5m
      labels:
        severity: warning
    - alert: LeakdStoreFailing
      annotations:
        summary: leakd on {{ $labels.instance }} cannot save its findings; is the disk
          full?
      expr: leakd_store_failing > 0
      for: 10m
      labels:
        severity: warning
    - alert: LeakdOverBudget
      annotations:
        summary: Probes on {{ $labels.instance }} cost more than their budget; 'leakd
          pause' removes them
      expr: rate(leakd_target_cpu_seconds_total[15m]) > 1.5 * leakd_budget_ratio
      for: 15m
      labels:
        severity: warning
    - alert: LeakdLosingEvents
      annotations:
        summary: leakd on {{ $labels.instance }} drops events, so its figures for sites
          are less certain
      expr: increase(leakd_lost_events_total[15m]) > 0
      for: 30m
      labels:
        severity: info
