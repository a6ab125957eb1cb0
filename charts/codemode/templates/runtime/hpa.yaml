{{- with .Values.autoscaling }}
{{- if .enabled }}
{{- if not (or .targetCpuPercent .targetSaturationPercent) }}
{{- fail "autoscaling needs targetCpuPercent or targetSaturationPercent" }}
{{- end }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: codemode
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "codemode.labels" (list $ "runtime") | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: codemode}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    {{- with .targetSaturationPercent }}
    - type: Pods
      pods:
        metric: {name: codemode_pool_saturation}
        target: {type: AverageValue, averageValue: {{ mul . 10 }}m}
    {{- end }}
    {{- with .targetCpuPercent }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int . }}}
    {{- end }}
  {{- with .behavior }}
  behavior:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
