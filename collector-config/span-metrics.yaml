# On top of hop.yaml and sampling.yaml: count scored spans by risk level, before any is sampled away.
#   otelcol --config hop.yaml --config sampling.yaml --config span-metrics.yaml
# To keep every trace, set SAMPLE_PERCENT=100.
connectors:
  span_metrics:
    # alarm_raised is on one span of a run, so its calls count alarmed runs.
    dimensions: [{ name: agent_fsm.risk_level }, { name: agent_fsm.alarm_raised }]
    # Span names can hold ids. Without them a service has a handful of series.
    exclude_dimensions: [span.name, span.kind, status.code]
    histogram: { disable: true }
    metrics_flush_interval: ${env:METRICS_INTERVAL:-15s}

exporters:
  prometheus: { endpoint: "${env:METRICS_LISTEN:-127.0.0.1:8889}" }

service:
  pipelines:
    traces/metrics:
      receivers: [otlp/scored]
      exporters: [span_metrics]
    metrics/spans:
      receivers: [span_metrics]
      exporters: [prometheus]
