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
