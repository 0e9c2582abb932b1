# Run with: promtool test rules leakd-alerts.test.yml
rule_files:
  - leakd-alerts.yml
evaluation_interval: 1m

tests:
  - name: a leak warns, and pages only once its limit is near; page cache does neither
    interval: 1m
    input_series:
      - { series: 'leakd_subject_leaking{instance="a",name="api"}', values: "0 1x30" }
      - { series: 'leakd_subject_growth_bytes_per_second{instance="a",name="api"}', values: "1024x31" }
      - { series: 'leakd_subject_time_to_limit_seconds{instance="a",name="api"}', values: "7800-60x31" }
      - { series: 'leakd_subject_leaking{instance="a",name="backup"}', values: "0x31" }
      - { series: 'leakd_subject_growth_bytes_per_second{instance="a",name="backup"}', values: "999999x31" }
      - { series: 'leakd_subject_time_to_limit_seconds{instance="a",name="backup"}', values: "60x31" }
    alert_rule_test:
      - { eval_time: 1m, alertname: LeakdMemoryLeak }
      - eval_time: 2m
        alertname: LeakdMemoryLeak
        exp_alerts:
          - exp_labels: { instance: a, name: api, severity: warning }
            exp_annotations:
              summary: api on a leaks 3.516MiB an hour
              description: Run 'leakd report' on that host for the code to blame.
      - { eval_time: 10m, alertname: LeakdLimitNear }
      - eval_time: 20m
        alertname: LeakdLimitNear
        exp_alerts:
          - exp_labels: { instance: a, name: api, severity: critical }
            exp_annotations:
              summary: api on a will hit its limit in 1h 50m 0s
              description: Drain or restart it. The evidence is on disk, and 'leakd report' still shows it afterwards.

  - name: growth alerts nobody until it is confirmed as a leak, and then once
    interval: 1m
    input_series:
      - { series: 'leakd_subject_growing{instance="a",name="cache"}', values: "1x59 0x60" }
      - { series: 'leakd_subject_leaking{instance="a",name="cache"}', values: "0x59 1x60" }
      - { series: 'leakd_subject_growth_bytes_per_second{instance="a",name="cache"}', values: "99999x120" }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 59m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - { labels: '{alertname="LeakdMemoryLeak"}', value: 1 }

  - name: a kill is announced for a quarter of an hour
    interval: 1m
    input_series:
      - { series: 'leakd_subject_oom_kill_timestamp_seconds{instance="a",name="api"}', values: "_ 60x30" }
    alert_rule_test:
      - eval_time: 2m
        alertname: LeakdOOMKill
        exp_alerts:
          - exp_labels: { instance: a, name: api, severity: warning }
            exp_annotations:
              summary: api on a was killed for lack of memory
              description: Run 'leakd report' on that host for what was growing.
      - { eval_time: 20m, alertname: LeakdOOMKill }

  - name: leakd's own troubles, beside a healthy leakd and another job that is down
    interval: 1m
    input_series:
      - { series: 'up{job="memory",instance="gone"}', values: "1 0x60" }
      - { series: 'leakd_build_info{job="memory",instance="gone"}', values: "1 stale" }
      - { series: 'up{job="other",instance="gone"}', values: "0x60" }
      - { series: 'leakd_survey_age_seconds{instance="ill"}', values: "0+60x60" }
      - { series: 'leakd_survey_interval_seconds{instance="ill"}', values: "10x60" }
      - { series: 'leakd_store_failing{instance="ill"}', values: "1x60" }
      - { series: 'leakd_target_cpu_seconds_total{instance="ill"}', values: "0+3x60" }
      - { series: 'leakd_budget_ratio{instance="ill"}', values: "0.01x60" }
      - { series: 'leakd_lost_events_total{instance="ill"}', values: "0+5x60" }
      - { series: 'leakd_survey_age_seconds{instance="well"}', values: "9x60" }
      - { series: 'leakd_survey_interval_seconds{instance="well"}', values: "10x60" }
      - { series: 'leakd_store_failing{instance="well"}', values: "0x60" }
      - { series: 'leakd_target_cpu_seconds_total{instance="well"}', values: "0+0.6x60" }
      - { series: 'leakd_budget_ratio{instance="well"}', values: "0.01x60" }
      - { series: 'leakd_lost_events_total{instance="well"}', values: "7x60" }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - { labels: '{alertname="LeakdDown",instance="gone"}', value: 1 }
          - { labels: '{alertname="LeakdSurveyStuck",instance="ill"}', value: 1 }
          - { labels: '{alertname="LeakdStoreFailing",instance="ill"}', value: 1 }
          - { labels: '{alertname="LeakdOverBudget",instance="ill"}', value: 1 }
          - { labels: '{alertname="LeakdLosingEvents",instance="ill"}', value: 1 }

  - name: with the target labels of Google's managed collection, an alert names the pod that leaks
    interval: 1m
    input_series:
      - series: 'leakd_subject_leaking{project_id="p",location="l",cluster="c",job="leakd",instance="node-1:http",node="node-1",namespace="shop",pod="api-1",container="app",name="api"}'
        values: "1x5"
      - series: 'leakd_subject_growth_bytes_per_second{project_id="p",location="l",cluster="c",job="leakd",instance="node-1:http",node="node-1",namespace="shop",pod="api-1",container="app",name="api"}'
        values: "1024x5"
    alert_rule_test:
      - eval_time: 2m
        alertname: LeakdMemoryLeak
        exp_alerts:
          - exp_labels: { project_id: "p", location: "l", cluster: "c", job: "leakd", instance: "node-1:http", node: "node-1",
              namespace: shop, pod: api-1, container: app, name: api, severity: warning }
            exp_annotations:
              summary: api in shop/api-1 on node-1:http leaks 3.516MiB an hour
              description: Run 'leakd report' on that host for the code to blame.
