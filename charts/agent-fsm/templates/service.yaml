apiVersion: v1
kind: Service
metadata:
  name: {{ include "agent-fsm.name" . }}
  labels: {{- include "agent-fsm.labels" . | nindent 4 }}
spec:
  selector: {{- include "agent-fsm.selector" . | nindent 4 }}
  ports:
    - { name: otlp-http, port: 4318, targetPort: otlp-http }
    - { name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc }
