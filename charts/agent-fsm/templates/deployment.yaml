{{- $embedded := eq .Values.mode "embedded" }}
{{- $scheme := include "agent-fsm.scheme" . | upper }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "agent-fsm.name" . }}
  labels: {{- include "agent-fsm.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # Two processes must never share a data directory.
    type: {{ ternary "Recreate" "RollingUpdate" $embedded }}
  selector:
    matchLabels: {{- include "agent-fsm.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "agent-fsm.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      imagePullSecrets:
        {{- range .Values.image.pullSecrets }}
        - name: {{ . | quote }}
        {{- end }}
      containers:
        - name: agent-fsm
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/agent-fsm/config.yaml]
          env:
            {{- $memory := dig "limits" "memory" "" (.Values.resources | default dict) }}
            {{- if and $memory (not (hasKey .Values.env "NODE_OPTIONS")) (not (hasKey .Values.secretEnv "NODE_OPTIONS")) }}
            {{- $mebibytes := include "agent-fsm.mebibytes" $memory }}
            - name: NODE_OPTIONS
              value: --max-old-space-size={{ div $mebibytes 2 }} --max-semi-space-size={{ div $mebibytes 40 | min 64 | max 1 }}
            {{- end }}
            {{- with include "agent-fsm.keySecret" . }}
            - name: AGENT_FSM_STORAGE_KEY
              valueFrom:
                secretKeyRef: { name: {{ . }}, key: key }
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - name: {{ $name }}
              value: {{ $value | quote }}
            {{- end }}
            {{- range $name, $source := .Values.secretEnv }}
            - name: {{ $name }}
              valueFrom:
                secretKeyRef: {{- toYaml $source | nindent 18 }}
            {{- end }}
          ports:
            - { name: otlp-http, containerPort: 4318 }
            - { name: otlp-grpc, containerPort: 4317 }
          startupProbe:
            httpGet: { path: /healthz, port: otlp-http, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: otlp-http, scheme: {{ $scheme }} }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: otlp-http, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/agent-fsm, readOnly: true }
            # Only a rebuild from rebuild.sources writes here.
            - { name: tmp, mountPath: /tmp }
            {{- if $embedded }}
            - { name: data, mountPath: /data }
            {{- end }}
            {{- range $index, $name := .Values.secretFiles }}
            - { name: secret-{{ $index }}, mountPath: /etc/agent-fsm-secrets/{{ $name }}, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "agent-fsm.name" . }} }
        - name: tmp
          emptyDir: {}
        {{- if $embedded }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "agent-fsm.name" .) }}
        {{- end }}
        {{- range $index, $name := .Values.secretFiles }}
        - name: secret-{{ $index }}
          secret: { secretName: {{ $name | quote }} }
        {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
