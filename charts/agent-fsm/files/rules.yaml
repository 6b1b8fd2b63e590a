# Prometheus rules for agent-fsm. They watch rates over a fleet; a single run is for the webhook and the tracing UI.
groups:
  - name: agent-fsm
    rules:
      - alert: AgentFsmAlarmRateHigh
        # The budget covers only good runs. The normal rate is the model's held-out one, which includes failures.
        expr: |
          sum by (service) (increase(agent_fsm_alarms_total[1h]))
            >= 2 * (sum by (service) (increase(agent_fsm_alarms_expected_total[1h])) > 0)
          and sum by (service) (increase(agent_fsm_runs_total[1h])) >= 50
          and sum by (service) (increase(agent_fsm_alarms_total[1h])) >= 5
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Runs of {{ $labels.service }} alarm at twice their usual rate, or more.
          runbook: Search traces for agent_fsm.alarm_raised=true, and read agent_fsm.reason. One tool in most reasons points to that tool.

      - alert: AgentFsmLoops
        expr: |
          sum by (service) (increase(agent_fsm_loops_total[10m]))
            > 0.2 * sum by (service) (increase(agent_fsm_spans_scored_total[10m]))
          and sum by (service) (increase(agent_fsm_runs_total[10m])) >= 10
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Over a fifth of the steps of {{ $labels.service }} are in a loop.
          runbook: Search traces for agent_fsm.loop=true. If the tool in agent_fsm.reason is a poll, add it to loops.exempt.

      - alert: AgentFsmFindingRising
        # An agent's habit stays quiet. With no day before to compare with, the first three conditions decide.
        expr: |
          sum by (service, finding) (increase(agent_fsm_findings_total[1h]))
            / on (service) group_left () (sum by (service) (increase(agent_fsm_runs_total[1h])) >= 50) >= 0.05
          and sum by (service, finding) (increase(agent_fsm_findings_total[1h])) >= 10
          unless sum by (service, finding) (increase(agent_fsm_findings_total[1h]))
            / on (service) group_left sum by (service) (increase(agent_fsm_runs_total[1h]))
            < 3 * sum by (service, finding) (increase(agent_fsm_findings_total[1d] offset 1h))
            / on (service) group_left sum by (service) (increase(agent_fsm_runs_total[1d] offset 1h))
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.finding }} is in {{ $value | humanizePercentage }} of the runs of {{ $labels.service }}, far more than over the day before."
          runbook: GET /v1/problems names the tool, the release and example runs. Or search traces for agent_fsm.found.{{ $labels.finding }}=true.

      - alert: AgentFsmRuleBroken
        # One run is enough, unless the rule was broken about as often on the day before.
        expr: |
          sum by (service, rule) (increase(agent_fsm_rules_broken_total[1h])) > 0
          unless sum by (service, rule) (increase(agent_fsm_rules_broken_total[1h]))
            / on (service) group_left sum by (service) (increase(agent_fsm_runs_total[1h]))
            < 3 * sum by (service, rule) (increase(agent_fsm_rules_broken_total[1d] offset 1h))
            / on (service) group_left sum by (service) (increase(agent_fsm_runs_total[1d] offset 1h))
        labels: { severity: ticket }
        annotations:
          summary: Runs of {{ $labels.service }} break the rule {{ $labels.rule }}, far more than over the day before.
          runbook: GET /v1/problems names the tool, the release and example runs. Or search traces for agent_fsm.found.rule=true.

      - alert: AgentFsmReloadFailed
        expr: agent_fsm_config_last_reload_successful == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The config file of agent-fsm is bad. The old settings stay, but the next start will fail.
          runbook: The log says why the settings were not reloaded. Mend the file, and send SIGHUP again.

      - alert: AgentFsmReleaseWorse
        # It ends when the release is accepted, or an hour after its last run.
        expr: max by (service, environment, version, llm) (agent_fsm_release_verdict{status="held"}) > 0
        labels: { severity: page }
        annotations:
          summary: Release {{ $labels.version }}{{ with $labels.llm }} with {{ . }}{{ end }} of {{ $labels.service }}{{ with $labels.environment }} ({{ . }}){{ end }} behaves worse than the one before.
          runbook: Run "agent-fsm releases" to see what changed. Roll it back, or if the change is meant, run "agent-fsm releases accept" with its version.

      - alert: AgentFsmSeriesWithheld
        expr: max(agent_fsm_series_withheld) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The scrape lacks the series of some services, so no alert about those can fire.
          runbook: One of the "tokens" is kept to some services. Have Prometheus send a bearer token that may read all of them.

      - alert: AgentFsmDrift
        expr: max by (service) (agent_fsm_drift) > 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.service }} has changed, and no rebuild has caught up. Alarms on surprise are muted."
          runbook: Run "agent-fsm models" to see what is new and why rebuilds wait. If the change is meant, run "agent-fsm rebuild --force".

      - alert: AgentFsmModelStale
        expr: time() - max(agent_fsm_model_created_seconds) > 30 * 86400 and on () max(agent_fsm_model_pinned) == 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: The model is over 30 days old.
          runbook: Run "agent-fsm models" for the latest decisions. If candidates are only no better, "agent-fsm models pin" accepts that.

      - alert: AgentFsmScoringDown
        expr: |
          absent(agent_fsm_runs_open)
          or sum(rate(agent_fsm_spans_unscored_total{cause="error"}[5m])) > 0.1 * sum(rate(agent_fsm_spans_received_total[5m]))
        for: 5m
        labels: { severity: page }
        annotations:
          summary: agent-fsm is down, or fails to score over a tenth of its spans.
          runbook: Check its /readyz and its log. Spans wait in the Collector's queue, or in Kafka, until that is full.

      - alert: AgentFsmExportFailing
        expr: sum by (retryable) (rate(agent_fsm_export_failures_total[2m])) > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: The destination keeps refusing spans (retryable={{ $labels.retryable }}).
          runbook: The log has its status. Retryable spans are waiting; others are being dropped or dead-lettered, so check export.url and its headers.

      - alert: AgentFsmStoreDamaged
        # Damage found at start is there by the first scrape, so increase() would miss it.
        expr: |
          sum by (store) (agent_fsm_store_damage_total > 0 unless agent_fsm_store_damage_total == agent_fsm_store_damage_total offset 1h)
        labels: { severity: ticket }
        annotations:
          summary: agent-fsm has found damaged data in its {{ $labels.store }}. Spans go on without it.
          runbook: Search its log for "stored data is damaged", which names the file. Check the disk, and restore the file if you have a copy.

      - alert: AgentFsmStorageKeyMissing
        expr: |
          sum by (store) (agent_fsm_store_locked_total > 0 unless agent_fsm_store_locked_total == agent_fsm_store_locked_total offset 1h)
        labels: { severity: ticket }
        annotations:
          summary: Runs in the {{ $labels.store }} of agent-fsm are sealed under a key that it lacks. Their evidence counts as not captured.
          runbook: Search its log for "missing storage key", which gives the key's id. Give that key as storage_key, or among earlier_storage_keys, and restart.

      - alert: AgentFsmLagging
        expr: max(agent_fsm_kafka_delay_seconds) > 300 or max(min_over_time(agent_fsm_kafka_lag[10m])) > 100000
        for: 10m
        labels: { severity: page }
        annotations:
          summary: Workers are falling behind their topic.
          runbook: If agent_fsm_kafka_lag is high on one worker's partitions, read its log. If on all, check the destination, then add workers.

  # For those who scrape only the Collector. It needs collector-config/span-metrics.yaml.
  - name: agent-fsm-span-metrics
    rules:
      - alert: AgentAlarmsSurging
        # Three times the mean of the day before, which is 48 such half hours.
        expr: |
          sum by (service_name) (increase(traces_span_metrics_calls_total{agent_fsm_alarm_raised="true"}[30m])) >= 10
          unless sum by (service_name) (increase(traces_span_metrics_calls_total{agent_fsm_alarm_raised="true"}[30m]))
            < 3 * sum by (service_name) (increase(traces_span_metrics_calls_total{agent_fsm_alarm_raised="true"}[1d] offset 30m)) / 48
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Runs of {{ $labels.service_name }} alarm three times as often as over the day before.
          runbook: Check first whether traffic has risen as much. Then search traces for agent_fsm.alarm_raised=true, and read agent_fsm.reason.
