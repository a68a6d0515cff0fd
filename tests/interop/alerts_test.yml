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
            exp_annotations: {summary: "b is cut off from the others, or still catching up."}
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
