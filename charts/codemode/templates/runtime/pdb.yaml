{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: codemode
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "codemode.labels" (list $ "runtime") | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "codemode.selector" "runtime" | nindent 6 }}
{{- end }}
