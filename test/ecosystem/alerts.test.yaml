# For `promtool test rules`, which monitoring.test.ts runs. In each, all is well for half an hour, and then is not.
tests:
  - interval: 1m
    input_series:
      - { series: 'duewheel_server_info{duewheel_namespace="a"}', values: 1x29 stale }
    alert_rule_test:
      - { alertname: DuewheelAbsent, eval_time: 29m }
      - alertname: DuewheelAbsent
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'No server reports any metrics.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_kafka_reachable{duewheel_namespace="a", instance="s"}', values: 1x29 0x30 }
    alert_rule_test:
      - { alertname: DuewheelKafkaUnreachable, eval_time: 29m }
      - alertname: DuewheelKafkaUnreachable
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, instance: s, severity: critical }
            exp_annotations: { summary: 's cannot reach Kafka.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_namespace_shards{duewheel_namespace="a"}', values: 2x60 }
      - { series: 'duewheel_shard_serving{duewheel_namespace="a", shard="0"}', values: 1x29 stale }
      - { series: 'duewheel_shard_serving{duewheel_namespace="a", shard="1"}', values: 1x29 stale }
    alert_rule_test:
      - { alertname: DuewheelShardWithoutOwner, eval_time: 29m }
      - alertname: DuewheelShardWithoutOwner
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: critical }
            exp_annotations: { summary: 'a has 2 shards that no server serves.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_namespace_shards{duewheel_namespace="a"}', values: 2x60 }
      - { series: 'duewheel_wanted_standbys{duewheel_namespace="a"}', values: 1x60 }
      - { series: 'duewheel_shard_standby_warm{duewheel_namespace="a", shard="0"}', values: 1x60 }
      - { series: 'duewheel_shard_standby_warm{duewheel_namespace="a", shard="1"}', values: 1x29 0x30 }
      - { series: 'duewheel_namespace_shards{duewheel_namespace="alone"}', values: 2x60 }
      - { series: 'duewheel_wanted_standbys{duewheel_namespace="alone"}', values: 0x60 }
    alert_rule_test:
      - { alertname: DuewheelShardWithoutStandby, eval_time: 29m }
      - alertname: DuewheelShardWithoutStandby
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: warning }
            exp_annotations: { summary: 'a has 1 shards with no warm standby.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_blocked_lanes{duewheel_namespace="a", type="t"}', values: 0x29 1x30 }
    alert_rule_test:
      - { alertname: DuewheelLaneBlocked, eval_time: 29m }
      - alertname: DuewheelLaneBlocked
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, type: t, severity: critical }
            exp_annotations: { summary: 'Jobs of the type t cannot be published.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_watermark_lag_seconds{duewheel_namespace="a", shard="0"}', values: 1x29 90x30 }
    alert_rule_test:
      - { alertname: DuewheelDispatchLate, eval_time: 29m }
      - alertname: DuewheelDispatchLate
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: critical }
            exp_annotations: { summary: 'a is 1m 30s behind with dispatch.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_command_lag_seconds{duewheel_namespace="a", shard="0"}', values: 0x29 120x30 }
    alert_rule_test:
      - { alertname: DuewheelCommandsLate, eval_time: 29m }
      - alertname: DuewheelCommandsLate
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: warning }
            exp_annotations: { summary: 'a has commands that have waited 2m 0s.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_command_lag_seconds{duewheel_namespace="a", shard="0"}', values: 86400x29 400000x30 }
    alert_rule_test:
      - { alertname: DuewheelCommandsNearCompaction, eval_time: 29m }
      - alertname: DuewheelCommandsNearCompaction
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: critical }
            exp_annotations: { summary: 'a has commands that compaction may soon drop.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_jobs{duewheel_namespace="a", type="t", status="queued"}', values: 7x60 }
      - { series: 'duewheel_runs_total{duewheel_namespace="a", type="t", outcome="succeeded"}', values: 0+5x29 145x30 }
      - { series: 'duewheel_jobs{duewheel_namespace="a", type="held", status="queued"}', values: 7x60 }
      - { series: 'duewheel_type_paused{duewheel_namespace="a", type="held"}', values: 1x60 }
      - { series: 'duewheel_type_limited{duewheel_namespace="a", type="held"}', values: 0x60 }
      - { series: 'duewheel_jobs{duewheel_namespace="a", type="hourly", status="queued"}', values: 7x60 }
      - { series: 'duewheel_type_paused{duewheel_namespace="a", type="hourly"}', values: 0x60 }
      - { series: 'duewheel_type_limited{duewheel_namespace="a", type="hourly"}', values: 1x60 }
      - { series: 'duewheel_jobs{duewheel_namespace="a", type="slow", status="queued"}', values: 7x60 }
      - { series: 'duewheel_jobs{duewheel_namespace="a", type="slow", status="running"}', values: 1x60 }
      - { series: 'duewheel_jobs{duewheel_namespace="paused", type="t", status="queued"}', values: 7x60 }
      - { series: 'duewheel_namespace_paused{duewheel_namespace="paused"}', values: 1x60 }
      - { series: 'duewheel_namespace_paused{duewheel_namespace="a"}', values: 0x60 }
    alert_rule_test:
      - { alertname: DuewheelNoWorker, eval_time: 29m }
      - alertname: DuewheelNoWorker
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, type: t, severity: critical }
            exp_annotations: { summary: '7 runs of the type t wait, and no worker takes any.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_runs_total{duewheel_namespace="a", type="t", outcome="succeeded"}', values: 0+9x60 }
      - { series: 'duewheel_runs_total{duewheel_namespace="a", type="t", outcome="failed"}', values: 0x29 1+1x30 }
    alert_rule_test:
      - { alertname: DuewheelRunsFailing, eval_time: 29m }
      - alertname: DuewheelRunsFailing
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, type: t, severity: warning }
            exp_annotations: { summary: '10% of the runs of the type t fail for good.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_commit_duration_seconds_bucket{duewheel_namespace="a", le="1"}', values: 0+9x29 261x30 }
      - { series: 'duewheel_commit_duration_seconds_bucket{duewheel_namespace="a", le="2.5"}', values: 0+9x60 }
      - { series: 'duewheel_commit_duration_seconds_bucket{duewheel_namespace="a", le="+Inf"}', values: 0+9x60 }
    alert_rule_test:
      - { alertname: DuewheelCommitsSlow, eval_time: 29m }
      - alertname: DuewheelCommitsSlow
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: warning }
            exp_annotations: { summary: 'Transactions of a are slow.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_clock_skew_seconds{duewheel_namespace="a", instance="s"}', values: 0x29 -3x30 }
    alert_rule_test:
      - { alertname: DuewheelClockSkewed, eval_time: 29m }
      - alertname: DuewheelClockSkewed
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, instance: s, severity: warning }
            exp_annotations: { summary: 'The clock of s is 3 s off from the brokers.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_server_info{duewheel_namespace="a"}', values: 1x29 stale }
      - { series: 'duewheel_server_info{duewheel_namespace="b"}', values: 1x60 }
    alert_rule_test:
      - { alertname: DuewheelNamespaceGone, eval_time: 29m }
      - alertname: DuewheelNamespaceGone
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: critical }
            exp_annotations: { summary: 'No server of a reports any metrics.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_open_transaction_seconds{duewheel_namespace="a", topic="status"}', values: 1x29 120x30 }
    alert_rule_test:
      - { alertname: DuewheelTransactionOpen, eval_time: 29m }
      - alertname: DuewheelTransactionOpen
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, topic: status, severity: critical }
            exp_annotations: { summary: 'An open transaction holds up the status topic of a.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_report_lag_seconds{duewheel_namespace="a", shard="0"}', values: 1x29 120x30 }
    alert_rule_test:
      - { alertname: DuewheelReportsLate, eval_time: 29m }
      - alertname: DuewheelReportsLate
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: warning }
            exp_annotations: { summary: 'a has reports that have waited 2m 0s.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_rejected_commands_total{duewheel_namespace="a", code="conflict"}', values: 0x29 1x120 }
      - { series: 'duewheel_rejected_commands_total{duewheel_namespace="new", code="conflict"}', values: _x30 1x120 }
    alert_rule_test:
      - { alertname: DuewheelCommandsRejected, eval_time: 29m }
      - alertname: DuewheelCommandsRejected
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, code: conflict, severity: warning }
            exp_annotations: { summary: 'a has refused commands as conflict.' }
          - exp_labels: { duewheel_namespace: new, code: conflict, severity: warning }
            exp_annotations: { summary: 'new has refused commands as conflict.' }
      - { alertname: DuewheelCommandsRejected, eval_time: 100m }
  - interval: 1m
    input_series:
      - { series: 'duewheel_namespace_paused{duewheel_namespace="a"}', values: 0x29 1x30 }
    alert_rule_test:
      - { alertname: DuewheelNamespacePaused, eval_time: 29m }
      - alertname: DuewheelNamespacePaused
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: warning }
            exp_annotations: { summary: 'a is paused, so no job starts.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_backup_lag_seconds{duewheel_namespace="a"}', values: 1x29 120x30 }
    alert_rule_test:
      - { alertname: DuewheelBackupBehind, eval_time: 29m }
      - alertname: DuewheelBackupBehind
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: critical }
            exp_annotations: { summary: 'The backup of a is 2m 0s behind.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_backup_lag_seconds{duewheel_namespace="a"}', values: 1x29 stale }
    alert_rule_test:
      - { alertname: DuewheelBackupGone, eval_time: 29m }
      - alertname: DuewheelBackupGone
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: critical }
            exp_annotations: { summary: 'The backup of a reports no metrics.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_overdue_jobs{duewheel_namespace="a", shard="0"}', values: 0x29 2x30 }
      - { series: 'duewheel_overdue_jobs{duewheel_namespace="a", shard="1"}', values: 0x60 }
    alert_rule_test:
      - { alertname: DuewheelRunOverdue, eval_time: 29m }
      - alertname: DuewheelRunOverdue
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, severity: critical }
            exp_annotations: { summary: 'a has 2 overdue jobs. "duewheel status" names them.' }
  - interval: 1m
    input_series:
      - { series: 'duewheel_access_file_refused{duewheel_namespace="a", instance="s"}', values: 0x29 1x30 }
    alert_rule_test:
      - { alertname: DuewheelAccessFileRefused, eval_time: 29m }
      - alertname: DuewheelAccessFileRefused
        eval_time: 59m
        exp_alerts:
          - exp_labels: { duewheel_namespace: a, instance: s, severity: warning }
            exp_annotations: { summary: 's has refused its access file.' }
