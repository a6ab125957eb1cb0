{{- if and .Values.operator.enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: codemode-operator
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "codemode.labels" (list $ "operator") | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "codemode.selector" "operator" | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.scrapers }}
  ingress:
    - ports: [{port: admin}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
