{{/*
What the chart's pods share. Names are fixed, not derived from the release: a namespace has one pool, because it has
one configuration.
*/}}

{{- define "codemode.image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* Takes a component's name. The operator finds the pool's pods by these two labels. */}}
{{- define "codemode.selector" -}}
app.kubernetes.io/name: codemode
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "codemode.labels" -}}
{{- $ := first . -}}
{{ include "codemode.selector" (last .) }}
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* Takes (list $ COMPONENT), where COMPONENT is also the key of its values. */}}
{{- define "codemode.podMetadata" -}}
{{- $ := first . -}}
{{- $values := get $.Values (last .) -}}
{{- $annotations := deepCopy $values.podAnnotations -}}
{{- if and $.Values.monitoring.scrapeAnnotations (not $.Values.monitoring.podMonitor.enabled) -}}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9464") -}}
{{- end -}}
labels:
  {{- merge (include "codemode.labels" . | fromYaml) $values.podLabels | toYaml | nindent 2 }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT), where COMPONENT is also the key of its values. */}}
{{- define "codemode.scheduling" -}}
{{- $values := get (first .).Values (last .) -}}
topologySpreadConstraints:
{{- with $values.topologySpreadConstraints }}
  {{- toYaml . | nindent 2 }}
{{- else }}
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "codemode.selector" (last .) | nindent 8 }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* With codemode.container, meets the restricted Pod Security Standard. The user id comes from the image. */}}
{{- define "codemode.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "codemode.container" -}}
image: {{ include "codemode.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "codemode.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: admin}
  periodSeconds: 1
  timeoutSeconds: 3
  failureThreshold: 120
readinessProbe:
  httpGet: {path: /readyz, port: admin}
  periodSeconds: 2
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: admin}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}
