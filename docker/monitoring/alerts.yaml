# When one fires, look at "duewheel status" or the dashboard first.
groups:
  - name: duewheel
    rules:
      - alert: DuewheelAbsent
        expr: >-
          absent(duewheel_server_info)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No server reports any metrics.'
          description: 'Check the servers, that they reach Kafka, and the token that Prometheus sends.'

      - alert: DuewheelNamespaceGone
        expr: >-
          max by (duewheel_namespace) (max_over_time(duewheel_server_info[1d]))
          unless max by (duewheel_namespace) (duewheel_server_info)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No server of {{ $labels.duewheel_namespace }} reports any metrics.'
          description: 'Check its servers. The alert ends after a day.'

      - alert: DuewheelKafkaUnreachable
        expr: >-
          duewheel_kafka_reachable == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot reach Kafka.'
          description: 'Check the brokers, the network and the ACLs.'

      - alert: DuewheelShardWithoutOwner
        expr: >-
          max by (duewheel_namespace) (duewheel_namespace_shards)
          - (sum by (duewheel_namespace) (max by (duewheel_namespace, shard) (duewheel_shard_serving))
          or 0 * max by (duewheel_namespace) (duewheel_namespace_shards)) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} has {{ $value }} shards that no server serves.'
          description: "Their jobs wait. Watch the progress on the dashboard's Cluster page, and check disks and logs."

      - alert: DuewheelShardWithoutStandby
        expr: >-
          max by (duewheel_namespace) (duewheel_namespace_shards and duewheel_wanted_standbys > 0)
          - (sum by (duewheel_namespace) (max by (duewheel_namespace, shard) (duewheel_shard_standby_warm))
          or 0 * max by (duewheel_namespace) (duewheel_namespace_shards)) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} has {{ $value }} shards with no warm standby.'
          description: 'Add a server, and stop no server until the standbys are warm.'

      - alert: DuewheelLaneBlocked
        expr: >-
          sum by (duewheel_namespace, type) (max_over_time(duewheel_blocked_lanes[1m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'Jobs of the type {{ $labels.type }} cannot be published.'
          description: 'Create the topic, or fix its ACL or message size.'

      - alert: DuewheelDispatchLate
        expr: >-
          max by (duewheel_namespace) (duewheel_watermark_lag_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} is {{ $value | humanizeDuration }} behind with dispatch.'
          description: 'Fix any topic that cannot be written, add servers, or give jobs a "spread".'

      - alert: DuewheelCommandsLate
        expr: >-
          max by (duewheel_namespace) (duewheel_command_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} has commands that have waited {{ $value | humanizeDuration }}.'
          description: "Check the schema registry, the servers' load, and producers' open transactions."

      - alert: DuewheelCommandsNearCompaction
        expr: >-
          max by (duewheel_namespace) (duewheel_command_lag_seconds) > 3.5 * 86400
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} has commands that compaction may soon drop.'
          description: 'Raise "min.compaction.lag.ms" and "retention.ms" of "NS.jobs" now.'

      - alert: DuewheelTransactionOpen
        expr: >-
          max by (duewheel_namespace, topic) (duewheel_open_transaction_seconds) > 60
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'An open transaction holds up the {{ $labels.topic }} topic of {{ $labels.duewheel_namespace }}.'
          description: 'End that producer, or abort its transaction with "kafka-transactions.sh".'

      - alert: DuewheelReportsLate
        expr: >-
          max by (duewheel_namespace) (duewheel_report_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} has reports that have waited {{ $value | humanizeDuration }}.'
          description: "Check the schema registry and the servers' load."

      - alert: DuewheelNoWorker
        expr: >-
          sum by (duewheel_namespace, type) (duewheel_jobs{status="queued", type!="(other)"}) > 0
          unless sum by (duewheel_namespace, type) (duewheel_jobs{status="running"}) > 0
          unless sum by (duewheel_namespace, type) (rate(duewheel_runs_total{outcome=~"succeeded|failed"}[5m])) > 0
          unless sum by (duewheel_namespace, type) (rate(duewheel_retries_total[5m])) > 0
          unless max by (duewheel_namespace, type) (duewheel_type_paused + duewheel_type_limited) > 0
          unless on (duewheel_namespace) duewheel_namespace_paused > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value }} runs of the type {{ $labels.type }} wait, and no worker takes any.'
          description: 'Start a worker for that type.'

      - alert: DuewheelNamespacePaused
        expr: >-
          max by (duewheel_namespace) (duewheel_namespace_paused) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} is paused, so no job starts.'
          description: 'Run "duewheel namespace --resume", once that is safe.'

      - alert: DuewheelRunsFailing
        expr: >-
          sum by (duewheel_namespace, type) (rate(duewheel_runs_total{outcome="failed"}[15m]))
          / sum by (duewheel_namespace, type) (rate(duewheel_runs_total{outcome=~"succeeded|failed"}[15m])) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value | humanizePercentage }} of the runs of the type {{ $labels.type }} fail for good.'
          description: 'Pause the type, fix the cause, and run "duewheel dead --retry".'

      - alert: DuewheelRunOverdue
        expr: >-
          sum by (duewheel_namespace) (duewheel_overdue_jobs) > 0
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} has {{ $value }} overdue jobs. "duewheel status" names them.'
          description: '"duewheel status" says what each waits for.'

      # The second half is for a server that has refused a command before its first scrape.
      - alert: DuewheelCommandsRejected
        expr: >-
          sum by (duewheel_namespace, code) (increase(duewheel_rejected_commands_total[1h])) > 0
          or sum by (duewheel_namespace, code)
          (duewheel_rejected_commands_total unless last_over_time(duewheel_rejected_commands_total[1d] offset 1h)) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.duewheel_namespace }} has refused commands as {{ $labels.code }}.'
          description: 'A job may be missing or unchanged. Run "duewheel rejected", and correct the sender.'

      - alert: DuewheelCommitsSlow
        expr: >-
          histogram_quantile(0.99, sum by (duewheel_namespace, le) (rate(duewheel_commit_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Transactions of {{ $labels.duewheel_namespace }} are slow.'
          description: "Check the brokers' disks and replication."

      - alert: DuewheelClockSkewed
        expr: >-
          abs(duewheel_clock_skew_seconds) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The clock of {{ $labels.instance }} is {{ $value }} s off from the brokers.'
          description: 'Fix NTP.'

      - alert: DuewheelAccessFileRefused
        expr: >-
          duewheel_access_file_refused > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} has refused its access file.'
          description: 'The last good one is in force. "duewheel status" names the bad line.'

      - alert: DuewheelBackupBehind
        expr: >-
          min by (duewheel_namespace) (duewheel_backup_lag_seconds) > 30
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'The backup of {{ $labels.duewheel_namespace }} is {{ $value | humanizeDuration }} behind.'
          description: 'Check its log, its disk, and whether it reaches Kafka.'

      - alert: DuewheelBackupGone
        expr: >-
          max by (duewheel_namespace) (max_over_time(duewheel_backup_lag_seconds[7d]))
          unless max by (duewheel_namespace) (duewheel_backup_lag_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'The backup of {{ $labels.duewheel_namespace }} reports no metrics.'
          description: 'Start it again. The alert ends after a week.'
