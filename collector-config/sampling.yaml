# On top of hop.yaml: scored spans come back to be sampled, and every alarmed trace is kept.
# Scoring must come first: a run with missing steps looks surprising.
#   agent-fsm serve --listen 127.0.0.1:4320 --export http://127.0.0.1:4321
#   otelcol --config hop.yaml --config sampling.yaml
receivers:
  otlp/scored:
    protocols:
      http: { endpoint: "${env:SCORED_HTTP:-127.0.0.1:4321}", max_request_body_size: 67108864 }

processors:
  tail_sampling:
    # By default a trace is judged 30 s after its first span, and an alarm that comes later is lost with it.
    # Here it is released as soon as its alarm arrives, and dropped only after a wait as long as your longest trace.
    sampling_strategy: span-ingest
    decision_wait: 10m
    # At least the traces that begin in that time. Each is held in memory until it is decided.
    num_traces: 100000
    decision_cache: { sampled_cache_size: 100000 }
    policies:
      - name: alarmed
        type: boolean_attribute
        boolean_attribute: { key: agent_fsm.alarm, value: true }
      - name: some-of-the-rest
        type: probabilistic
        probabilistic: { sampling_percentage: "${env:SAMPLE_PERCENT:-10}" }

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL:-http://backend:4318}
    retry_on_failure: { max_elapsed_time: 0s }

service:
  pipelines:
    traces/scored:
      receivers: [otlp/scored]
      processors: [memory_limiter, tail_sampling]
      exporters: [otlp_http/backend]
