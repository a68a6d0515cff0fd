# Example alert rules for Prometheus. They assume that each scrape job covers one ensemble.
groups:
  - name: rookery
    rules:
      - alert: RookeryMemberDown
        expr: up == 0 and on (job, instance) max_over_time(rookery_ready[1d])
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: RookeryNoQuorum
        expr: max by (job) (rookery_ready) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.job }} serves. Run rookery status."

      - alert: RookeryNoLeader
        expr: max by (job) (rookery_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader, so it takes no writes."

      - alert: RookeryTwoEnsembles
        expr: count by (job) (count by (job, ensemble) (rookery_ensemble_info{ensemble!="0"})) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The members of {{ $labels.job }} hold the data of different ensembles. Their logs say what to do."

      - alert: RookeryMemberSick
        expr: max_over_time(rookery_sick[2m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is sick ({{ $labels.cause }}). Look at its disks and its load."

      - alert: RookeryMemberNotReady
        expr: rookery_ready == 0 and on (job) max by (job) (rookery_ready) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is cut off from the others, sick, or still catching up."

      - alert: RookeryFrequentElections
        expr: max by (job) (changes(rookery_term[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps electing leaders. Look at the network and at the sync times."

      - alert: RookeryReplicationLag
        expr: rookery_replication_lag_transactions > 100000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is far behind, so its clients read old data."

      - alert: RookerySlowSyncs
        expr: histogram_quantile(0.99, rate(rookery_log_sync_duration_seconds_bucket[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The log's disk on {{ $labels.instance }} is slow, and every write waits for it."

      - alert: RookerySlowRequests
        expr: histogram_quantile(0.99, rate(rookery_request_duration_seconds_bucket[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One {{ $labels.kind }} in a hundred on {{ $labels.instance }} takes over half a second."

      - alert: RookeryLoopSaturated
        expr: rate(rookery_loop_cpu_seconds_total[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The thread that serves requests on {{ $labels.instance }} has no time left. Run rookery top."

      - alert: RookeryLongTurns
        expr: >-
          increase(rookery_turn_duration_seconds_count[10m])
          - ignoring (le) increase(rookery_turn_duration_seconds_bucket{le="0.1"}[10m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps holding up all its clients for over 100 ms. Its log names the cause."

      - alert: RookerySessionsExpiring
        expr: max by (job) (increase(rookery_sessions_expired_total[10m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Many sessions of {{ $labels.job }} expire, and lose their locks."

      - alert: RookeryStreamsLeftBehind
        expr: increase(rookery_streams_compacted_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A stream's reader on {{ $labels.instance }} was too slow for the history, and had to start anew."

      - alert: RookeryTreeNearlyFull
        expr: max by (job) (rookery_tree_bytes / rookery_tree_max_bytes) > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The tree of {{ $labels.job }} is near maxTreeBytes, where writes that add to it are refused."

      - alert: RookeryBoundReached
        expr: increase(rookery_bound_reached_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses requests or connections at the bound {{ $labels.bound }}."

      - alert: RookeryDescriptorsNearlyUsed
        expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) rookery_ready
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon refuse connections."
