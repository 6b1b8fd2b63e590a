apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "agent-fsm.name" . }}
  labels: {{- include "agent-fsm.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "agent-fsm.config" . | nindent 4 }}
  {{- with .Values.files }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
