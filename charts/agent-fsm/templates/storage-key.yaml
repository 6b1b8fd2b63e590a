{{- with include "agent-fsm.keySecret" . }}
{{- $kept := dig "data" "key" "" (lookup "v1" "Secret" $.Release.Namespace .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
  labels: {{- include "agent-fsm.labels" $ | nindent 4 }}
  annotations:
    # The data outlasts the release, so its key must too.
    helm.sh/resource-policy: keep
# `helm template` cannot look the key up, and makes a new one. Applying that must fail, and not replace the key.
immutable: true
data:
  key: {{ $kept | default (randAlphaNum 48 | b64enc) }}
{{- end }}
