{{- define "codemode.servedNamespaces" -}}
{{- prepend .Values.operator.namespaces .Release.Namespace | uniq | join "," -}}
{{- end }}

{{/* What the operator may do in a namespace that it serves. It can write no Secret or ConfigMap but its own two. */}}
{{- define "codemode.operatorRules" -}}
- apiGroups: [codemode.dev]
  resources: [mcpupstreams, codemodepolicies]
  verbs: [list, watch]
- apiGroups: [codemode.dev]
  resources: [mcpupstreams/status, codemodepolicies/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods, secrets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [codemode-credentials]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [codemode-config]
  verbs: [list, watch, create, patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "codemode.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [codemode-operator]
  verbs: [get, create, update]
{{- end }}
