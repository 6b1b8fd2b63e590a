# UNTESTED: it needs the failover connector of the contrib distribution, which our tests' Collector lacks.
# In place of hop.yaml: while agent-fsm is down, spans go straight to the backend, unscored, instead of waiting.
# Runs that were in progress then lack those steps, and may look surprising.
receivers:
  otlp:
    protocols:
      grpc: { endpoint: "${env:OTLP_GRPC:-127.0.0.1:4317}" }
      http: { endpoint: "${env:OTLP_HTTP:-127.0.0.1:4318}" }

processors:
  memory_limiter: { check_interval: 1s, limit_mib: 1024 }

connectors:
  failover:
    priority_levels: [[traces/scored], [traces/unscored]]
    retry_interval: 30s

exporters:
  otlp_http/agent_fsm:
    endpoint: ${env:AGENT_FSM_URL:-http://127.0.0.1:4320}
    timeout: 5s
    # A queue or a retry here would hide the failure from the connector.
    retry_on_failure: { enabled: false }
    sending_queue: { enabled: false }
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL:-http://backend:4318}
    retry_on_failure: { max_elapsed_time: 0s }

service:
  pipelines:
    traces: { receivers: [otlp], processors: [memory_limiter], exporters: [failover] }
    traces/scored: { receivers: [failover], exporters: [otlp_http/agent_fsm] }
    traces/unscored: { receivers: [failover], exporters: [otlp_http/backend] }
