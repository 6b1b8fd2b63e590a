# The whole stack on one machine: docker compose -f examples/stack/compose.yaml up --build
# Send spans to localhost:4318 or 4317. Jaeger is on 16686, Prometheus on 9090, Grafana on 3000, and agent-fsm on 4320.
name: agent-fsm
services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config, /config/hop.yaml]
    environment: { OTLP_GRPC: "0.0.0.0:4317", OTLP_HTTP: "0.0.0.0:4318", AGENT_FSM_URL: "http://agent-fsm:4318" }
    volumes: ["../../collector-config:/config:ro"]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
  agent-fsm:
    build: ../..
    environment:
      AGENT_FSM_EXPORT_URL: http://jaeger:4318
      AGENT_FSM_ALARM_TRACE_URL: http://localhost:16686/trace/{trace_id}
      AGENT_FSM_API_TOKEN: ${AGENT_FSM_API_TOKEN:-}
    read_only: true
    tmpfs: [/tmp]
    # The storage key has a volume of its own, so that a copy of the data does not hold it.
    volumes: ["data:/data", "keys:/keys"]
    ports: ["127.0.0.1:4320:4318"]
  jaeger:
    image: jaegertracing/jaeger:2.12.0
    ports: ["127.0.0.1:16686:16686"]
  prometheus:
    image: prom/prometheus:v2.42.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../../charts/agent-fsm/files/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]
  grafana:
    image: grafana/grafana:11.6.0
    environment: { GF_AUTH_ANONYMOUS_ENABLED: "true" }
    volumes:
      - ./grafana-sources.yaml:/etc/grafana/provisioning/datasources/sources.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/dashboards.yaml:ro
      - ../../charts/agent-fsm/files/dashboard.json:/dashboards/agent-fsm.json:ro
    ports: ["127.0.0.1:3000:3000"]
volumes:
  data:
  keys:
