# On top of hop.yaml: reach agent-fsm over gRPC, with the same queue.
#   agent-fsm serve --listen 127.0.0.1:4320 --listen-grpc 127.0.0.1:4319 --export http://backend:4317 --export-protocol grpc
#   otelcol --config hop.yaml --config grpc.yaml
exporters:
  otlp_grpc/agent_fsm:
    endpoint: ${env:AGENT_FSM_GRPC:-127.0.0.1:4319}
    tls: { insecure: true }
    compression: none
    timeout: 25s
    retry_on_failure: { max_elapsed_time: 0s, initial_interval: 1s, max_interval: 5s }
    sending_queue:
      sizer: bytes
      queue_size: ${env:QUEUE_BYTES:-268435456}
      num_consumers: 1
      batch: { sizer: bytes, min_size: 1000000, flush_timeout: 200ms }

service:
  pipelines:
    traces:
      exporters: [otlp_grpc/agent_fsm]
