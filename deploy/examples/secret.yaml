# An upstream that needs a token. Scripts never see it, and it is sent only to the origins that its Secret names.
apiVersion: v1
kind: Secret
metadata:
  name: tracker
  labels:
    codemode.dev/credential: "true"
  annotations:
    codemode.dev/allowed-origins: https://mcp.example.com
stringData:
  token: replace-me
---
apiVersion: codemode.dev/v1alpha1
kind: McpUpstream
metadata:
  name: tracker
spec:
  url: https://mcp.example.com/mcp
  description: Issues and pull requests
  auth:
    bearer:
      secretKeyRef: {name: tracker, key: token}
---
apiVersion: codemode.dev/v1alpha1
kind: CodeModePolicy
metadata:
  name: tracker-readers
spec:
  subjects: ["system:serviceaccount:codemode:demo-agent"]
  upstreams: [tracker]
  allow: ["get_*", "list_*", "search_*"]
