# embedded: one replica, with its state on a volume. kafka: any number, with their state in config.kafka.brokers.
mode: embedded
replicas: 1

# No image is published. Build the Dockerfile, and push it to your registry.
image:
  repository: agent-fsm
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# Settings as in docs/reference/configuration.md. The chart sets listen, listen_grpc and data_dir.
# Embedded mode needs export.url. Secrets are refused here: use secretEnv.
config: {}
#  export: { url: "http://jaeger:4318" }
#  kafka: { brokers: ["kafka:9092"] }

# A ServiceAccount that you manage, such as one with an IAM role for S3.
serviceAccountName: ""

# Plain variables.
env: {}
#  HTTPS_PROXY: http://proxy:3128

# Variables from Secrets that you manage. Without a storage key here, the chart makes one once, in the Secret NAME-key.
# Give your own if the chart is applied through `helm template`, as Argo CD does.
secretEnv: {}
#  AGENT_FSM_STORAGE_KEY: { name: my-secret, key: storage-key }
#  AGENT_FSM_API_TOKEN: { name: agent-fsm, key: api-token }
#  OTEL_EXPORTER_OTLP_HEADERS: { name: backend, key: headers }

# Secrets to mount at /etc/agent-fsm-secrets/NAME, such as certificates.
secretFiles: []

# Further files beside the config, at /etc/agent-fsm/NAME, such as a declared machine.
files: {}

# Node's heap is capped at half of limits.memory, since a rebuild has a heap of its own beside the service's.
# The young generation's semi-space is a fortieth of the limit, up to the image's 64 MiB.
# NODE_OPTIONS in env or secretEnv takes the place of both.
# The service works on one core, and holds about 900 MiB once its caps are full. The limit leaves room for a rebuild, for
# one request of the largest size, and for a Kafka worker with 100,000 open runs.
resources:
  requests: { cpu: 500m, memory: 1Gi }
  limits: { memory: 4Gi }

# Embedded mode. The claim outlasts the release.
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# Kafka mode.
maxUnavailable: 1

# Both need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  tlsConfig: {}
  # Once a token is kept to some services, scrapes need one that reads all: { credentials: { name: SECRET, key: KEY } }
  authorization: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: { grafana_dashboard: "1" }

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
