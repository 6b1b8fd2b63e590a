{{- $own := include "agent-fsm.labels" . | fromYaml }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "agent-fsm.name" . }}
  labels: {{- merge (dict) $own .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "agent-fsm.selector" . | nindent 6 }}
  endpoints:
    - port: otlp-http
      scheme: {{ include "agent-fsm.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      # The operator adds a label `service` of its own, which would rename ours.
      honorLabels: true
      {{- with .Values.serviceMonitor.authorization }}
      authorization: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "agent-fsm.name" . }}
  labels: {{- merge (dict) $own .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "agent-fsm.name" . }}-dashboard
  labels: {{- merge (dict) $own .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  agent-fsm.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
