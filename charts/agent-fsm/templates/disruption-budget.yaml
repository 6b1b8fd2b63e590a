{{- if eq .Values.mode "kafka" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "agent-fsm.name" . }}
  labels: {{- include "agent-fsm.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels: {{- include "agent-fsm.selector" . | nindent 6 }}
{{- end }}
