{{- define "agent-fsm.name" -}}
{{- ternary .Release.Name (printf "%s-agent-fsm" .Release.Name) (contains "agent-fsm" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "agent-fsm.selector" -}}
app.kubernetes.io/name: agent-fsm
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "agent-fsm.labels" -}}
{{ include "agent-fsm.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "agent-fsm.scheme" -}}
{{- if dig "tls" "cert_file" "" .Values.config }}https{{ else }}http{{ end -}}
{{- end -}}

{{/* The name of the Secret that the chart makes for the storage key. Nothing, if the values give a key. */}}
{{- define "agent-fsm.keySecret" -}}
{{- if not (or (hasKey .Values.secretEnv "AGENT_FSM_STORAGE_KEY") (hasKey .Values.env "AGENT_FSM_STORAGE_KEY")) -}}
{{ include "agent-fsm.name" . }}-key
{{- end -}}
{{- end -}}

{{/* A quantity of memory, such as 2.5Gi or 3G, in MiB. */}}
{{- define "agent-fsm.mebibytes" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) -}}
{{- if not (hasKey $units $unit) }}{{ fail "resources.limits.memory: expected a quantity such as 2560Mi" }}{{ end -}}
{{- divf (mulf (trimSuffix $unit (toString .)) (get $units $unit)) 1048576 | int -}}
{{- end -}}

{{/* The settings file, once the values are known to fit the mode. */}}
{{- define "agent-fsm.config" -}}
{{- $config := merge (dict "listen" "0.0.0.0:4318" "listen_grpc" "0.0.0.0:4317") (deepCopy .Values.config) -}}
{{- $brokers := dig "kafka" "brokers" "" $config -}}
{{- if eq .Values.mode "embedded" -}}
  {{- if gt (int .Values.replicas) 1 -}}
    {{- fail "embedded mode takes one replica, since each would see only part of a run; use mode=kafka for more" -}}
  {{- end -}}
  {{- if $brokers }}{{ fail "config.kafka.brokers needs mode=kafka" }}{{ end -}}
  {{- $_ := required "set config.export.url: without it, spans would be scored and not sent on" (dig "export" "url" nil $config) -}}
  {{- $_ := set $config "data_dir" "/data" -}}
{{- else if not $brokers -}}
  {{- fail "mode=kafka needs config.kafka.brokers" -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
