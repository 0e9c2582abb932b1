# Alert rules for `leakd watch --listen`. Add this file to Prometheus's rule_files.
# A leak means that someone should act, so the waits here are short. What merely grows
# (leakd_subject_growing) is being investigated, and alerts nobody.
groups:
  - name: leakd-findings
    rules:
      - alert: LeakdMemoryLeak
        expr: leakd_subject_growth_bytes_per_second * 3600 and leakd_subject_leaking > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.pod }} in {{ $labels.namespace }}/{{ . }}{{ end }} on {{ $labels.instance }} leaks {{ $value | humanize1024 }}B an hour"
          description: Run 'leakd report' on that host for the code to blame.

      - alert: LeakdLimitNear
        expr: leakd_subject_time_to_limit_seconds < 2 * 3600 and leakd_subject_leaking > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.pod }} in {{ $labels.namespace }}/{{ . }}{{ end }} on {{ $labels.instance }} will hit its limit in {{ $value | humanizeDuration }}"
          description: Drain or restart it. The evidence is on disk, and 'leakd report' still shows it afterwards.

      # A cgroup that is killed as a whole has one series, named for its largest process.
      - alert: LeakdOOMKill
        expr: time() - leakd_subject_oom_kill_timestamp_seconds < 15 * 60
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.pod }} in {{ $labels.namespace }}/{{ . }}{{ end }} on {{ $labels.instance }} was killed for lack of memory"
          description: Run 'leakd report' on that host for what was growing.

  - name: leakd-health
    rules:
      # Whatever the job is called. A host that freezes for lack of memory looks like this too.
      - alert: LeakdDown
        expr: up == 0 and on (job, instance) last_over_time(leakd_build_info[1h])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "leakd on {{ $labels.instance }} does not answer"

      - alert: LeakdSurveyStuck
        expr: leakd_survey_age_seconds > 3 * leakd_survey_interval_seconds + 30
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "leakd on {{ $labels.instance }} has stopped surveying, so its findings are stale"

      - alert: LeakdStoreFailing
        expr: leakd_store_failing > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "leakd on {{ $labels.instance }} cannot save its findings; is the disk full?"

      - alert: LeakdOverBudget
        expr: rate(leakd_target_cpu_seconds_total[15m]) > 1.5 * leakd_budget_ratio
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Probes on {{ $labels.instance }} cost more than their budget; 'leakd pause' removes them"

      - alert: LeakdLosingEvents
        expr: increase(leakd_lost_events_total[15m]) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "leakd on {{ $labels.instance }} drops events, so its figures for sites are less certain"
