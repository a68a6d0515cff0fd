# For `promtool test rules`: the alerts about the quorum tell its three failures apart.
rule_files: [../../tools/packaging/alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 1m
    input_series:
      - {series: 'rookery_ready{job="zk", instance="a"}', values: 1x9 stale}
      - {series: 'rookery_ready{job="zk", instance="b"}', values: 1x4 0x15}
      - {series: 'rookery_ready{job="zk", instance="c"}', values: 1x9 0x10}
      - {series: 'up{job="zk", instance="a"}', values: 1x9 0x10}
      - {series: 'up{job="other", instance="d"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: RookeryNoQuorum}
      - {eval_time: 9m, alertname: RookeryMemberDown}
      - eval_time: 9m
        alertname: RookeryMemberNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: zk, instance: b}
            exp_annotations: {summary: "b is cut off from the others, sick, or still catching up."}
      - {eval_time: 15m, alertname: RookeryMemberNotReady}
      - eval_time: 15m
        alertname: RookeryNoQuorum
        exp_alerts:
          - exp_labels: {severity: critical, job: zk}
            exp_annotations: {summary: "No member of zk serves. Run rookery status."}
      - eval_time: 15m
        alertname: RookeryMemberDown
        exp_alerts:
          - exp_labels: {severity: warning, job: zk, instance: a}
            exp_annotations: {summary: "a does not answer."}

  # The alert about bounds names the one that is reached, and ends ten minutes after the last refusal.
  - interval: 1m
    input_series:
      - {series: 'rookery_bound_reached_total{job="zk", instance="a", bound="maxTreeBytes"}', values: 0x4 1x20}
      - {series: 'rookery_bound_reached_total{job="zk", instance="a", bound="maxWatchBytes"}', values: 0x25}
    alert_rule_test:
      - {eval_time: 4m, alertname: RookeryBoundReached}
      - eval_time: 6m
        alertname: RookeryBoundReached
        exp_alerts:
          - exp_labels: {severity: warning, job: zk, instance: a, bound: maxTreeBytes}
            exp_annotations: {summary: "a refuses requests or connections at the bound maxTreeBytes."}
      - {eval_time: 16m, alertname: RookeryBoundReached}

  # A change of leader and an empty member raise nothing. No leader, two ensembles and a passing sickness do.
  - interval: 1m
    input_series:
      - {series: 'rookery_leader{job="zk", instance="a"}', values: 1x4 0x15}
      - {series: 'rookery_leader{job="zk", instance="b"}', values: 0x4 1x4 0x10}
      - {series: 'rookery_ensemble_info{job="zk", instance="a", ensemble="a1"}', values: 1x20}
      - {series: 'rookery_ensemble_info{job="zk", instance="b", ensemble="a1"}', values: 1x20}
      - {series: 'rookery_ensemble_info{job="zk", instance="c", ensemble="0"}', values: 1x9 stale}
      - {series: 'rookery_ensemble_info{job="zk", instance="c", ensemble="b2"}', values: _x10 1x10}
      - {series: 'rookery_sick{job="zk", instance="a", cause="log"}', values: 0x13 1 0x5}
      - {series: 'rookery_sick{job="zk", instance="a", cause="behind"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: RookeryNoLeader}
      - {eval_time: 9m, alertname: RookeryTwoEnsembles}
      - {eval_time: 9m, alertname: RookeryMemberSick}
      - eval_time: 15m
        alertname: RookeryNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: zk}
            exp_annotations: {summary: "zk has no leader, so it takes no writes."}
      - eval_time: 15m
        alertname: RookeryTwoEnsembles
        exp_alerts:
          - exp_labels: {severity: critical, job: zk}
            exp_annotations: {summary: "The members of zk hold the data of different ensembles. Their logs say what to do."}
      - eval_time: 15m
        alertname: RookeryMemberSick
        exp_alerts:
          - exp_labels: {severity: warning, job: zk, instance: a, cause: log}
            exp_annotations: {summary: "a is sick (log). Look at its disks and its load."}

  # Many short turns hide no long ones.
  - interval: 1m
    input_series:
      - {series: 'rookery_turn_duration_seconds_count{job="zk", instance="a"}', values: 0+1000x10 11001+1001x10}
      - {series: 'rookery_turn_duration_seconds_bucket{job="zk", instance="a", le="0.1"}', values: 0+1000x21}
    alert_rule_test:
      - {eval_time: 10m, alertname: RookeryLongTurns}
      - eval_time: 15m
        alertname: RookeryLongTurns
        exp_alerts:
          - exp_labels: {severity: warning, job: zk, instance: a}
            exp_annotations: {summary: "a keeps holding up all its clients for over 100 ms. Its log names the cause."}
