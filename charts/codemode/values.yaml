# A misspelt key or a value out of range fails the install. So does a null or an empty list that would lift a restriction.

image:
  repository: codemode
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:..., used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# These labels go on every object and pod, and into no selector. A label that is given for one object wins.
commonLabels: {}
# This is added to the security context of every pod. No user id is set, so that OpenShift can assign one.
podSecurityContext: {}
# This is the pool's ServiceAccount.
serviceAccount:
  annotations: {}

# The address that pods listen on. Use "::" in an IPv6 cluster.
listenAddress: 0.0.0.0
logLevel: info

runtime:
  replicas: 2
  # Worker threads in each pod: how many scripts compute at once. A script that waits for a tool holds none.
  poolSize: 8
  # What an execution gets where no CodeModePolicy sets a limit. One that is set here is also the most that a caller
  # can ask for. Left out, it is the default below, and a caller can ask for up to 128 MB, 5m and 1000 calls.
  limits:
    # memoryMb: 16
    # timeout: 30s
    # maxToolCalls: 50
    maxOutputKb: 64
  # The most that a CodeModePolicy can give, or a caller ask for. A higher value under `limits` raises its ceiling too.
  # Memory can be at most 512, and the timeout 10m.
  ceilings:
    memoryMb: 64
    timeout: 5m
    maxToolCalls: 10000
  # Memory for the heaps of waiting scripts. Past it, new work gets `busy`.
  # null: 384, or 1.5 times the memory ceiling if that is more, so that the largest script fits one caller's share.
  parkedMemoryMb: null
  # Memory for requests and upstream replies that are being read.
  transitMemoryMb: 128
  # How long a terminating pod keeps taking requests, while nodes and load balancers stop routing to it.
  # Raise it if yours are slow. The pod's grace period is this, plus ceilings.timeout, plus 10s.
  drainDelay: 5s
  # One log line for each execution and tool call.
  audit: true
  # What those lines also record, with credentials redacted and masks applied: any of script, arguments and claims.
  auditDetail: []
  # The memory limit is computed from the values above. One that you set here may not be lower. The request suits a
  # pool that is far from its worst case; to reserve that, request the limit. There is no CPU limit, because a throttled
  # script still runs against its deadline. In MiB, the limit is the sum of:
  # - 200 + 128 + 192 for the process and its threads for search and the store;
  # - poolSize * (25 + 32 + 2 * ceilings.memoryMb + 128 + 128), because a worker has two engines, each with room for
  #   a heap and a reply, and 128 each for Rego and for resumed journals;
  # - parkedMemoryMb;
  # - (3 + 1) * transitMemoryMb, for three copies of the data in transit, and for running scripts' journals.
  resources:
    requests:
      cpu: 250m
      memory: 384Mi
  extraArgs: []
  # For example OTEL_EXPORTER_OTLP_ENDPOINT, which turns traces on.
  env: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  # Under Istio the admin port stays out of the mesh, because strict mTLS would block the operator and a sidecar's
  # startup probe. If you set traffic.sidecar.istio.io/excludeInboundPorts yourself, include 9464.
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty: spread over nodes where possible.
  topologySpreadConstraints: []
  priorityClassName: ""

auth:
  # false: anybody who reaches the Service is the caller `anonymous`.
  enabled: true
  # Accept ServiceAccount tokens with the audience `codemode`.
  serviceAccounts: true
  apiKeys:
    # A Secret with one entry for each key. The entry NAME is the caller `key:NAME`.
    secretName: ""
  oidc:
    issuer: ""
    # One, or a list. A token must name one of them.
    audience: ""
    # The claim that gives the subject `user:NAME`. Empty: sub.
    usernameClaim: ""
    # The claim that lists groups, such as realm_access.roles. Empty: groups.
    groupsClaim: ""
    # The scopes that clients are told to ask for.
    scopes: []
    # The client with which people sign in to the console. Its redirect URI is PUBLIC_URL/console/callback. It asks
    # for `scopes`, and for profile, email and groups, where the issuer lists them.
    clientId: ""
    # Where the issuer needs one: a Secret whose entry `key` has that client's secret.
    clientSecret:
      secretName: ""
      key: client-secret
    # For an issuer with a private CA: a ConfigMap or a Secret, whose entry `key` has the certificates as PEM.
    ca:
      configMapName: ""
      secretName: ""
      key: ca.crt
  # The URL that callers outside the cluster use, for OAuth discovery and links to the console. Empty: that of `ingress` or `httpRoute`.
  publicUrl: ""
  # Origins of browser pages that may call.
  allowedOrigins: []
  # Where callers' tokens may be exchanged, beside the token endpoint of oidc.issuer. Each is an origin.
  tokenExchangeOrigins: []

# The PostgreSQL for values, resuming, approvals, quotas and users' credentials. With none, the pool serves without them.
store:
  # A Secret whose entry `secretKey` has a postgres:// URL, such as CloudNativePG's NAME-app. Pods read it when they
  # start, so restart them after you change the password.
  secretName: ""
  secretKey: uri
  # A Secret whose entry ca.crt has the database's CA. With it, the database's certificate is verified. It sets
  # PGSSLMODE and PGSSLROOTCERT. Mount a client certificate with runtime.volumes.
  caSecretName: ""
  # Run one PostgreSQL with a volume, for a trial. It has no backup, failover or TLS, and admits only the pool.
  bundled: false
  postgres:
    image: docker.io/library/postgres:17
    size: 8Gi
    # Empty: the cluster's default.
    storageClass: ""
    # Empty: requests of 100m and 256Mi, and a limit of 1Gi.
    resources: {}

console:
  # Subjects and groups who may see and clear callers' labels, such as group:security.
  admins: []
  # A Secret whose entry `key` has a URL that is told of each request for approval, such as a chat's incoming webhook.
  # After a network error, 429 or 5xx, the post is tried three more times over half a minute, so it may arrive twice.
  # If it still fails, or its pod has been stopping for 3 s, it is given up and the request stays pending.
  approvalWebhook:
    secretName: ""
    key: url

# A forward proxy for upstreams, token endpoints and issuers. Loopback, *.svc and the API server never go through it.
proxy:
  # The proxy for https URLs, such as http://proxy.example.com:3128. Requests share a CONNECT tunnel.
  https: ""
  # The proxy for http URLs. Each request opens a connection.
  http: ""
  # Names, suffixes, addresses and CIDR ranges to dial directly.
  noProxy: []
  # A Secret with the entries HTTPS_PROXY, HTTP_PROXY or NO_PROXY, for a URL with a password. The values above win.
  # Pods read it when they start.
  secretName: ""
  # For a proxy that inspects TLS: a ConfigMap whose entry `key` has its CA as PEM, trusted as well as the usual ones.
  ca:
    configMapName: ""
    key: ca.crt

service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  host: ""
  # Empty: the cluster's default.
  className: ""
  # Added to the chart's own. Those set timeouts for the longest script, and route a cancel to its replica with
  # ingress-nginx and HAProxy's controller, and with Traefik if the client keeps cookies. For example,
  # cert-manager.io/cluster-issuer gets the certificate for tls.secretName.
  annotations: {}
  tls:
    enabled: true
    # Empty: the controller's default certificate.
    secretName: ""

# For the Gateway API. The Gateway has the certificate. To route a cancel to its replica, add a policy that hashes
# Mcp-Session-Id to extraObjects.
httpRoute:
  enabled: false
  parentRefs: []
  # The first gives the public URL. Empty: those of the Gateway, and then set auth.publicUrl.
  hostnames: []
  annotations: {}

# Each gets a Deployment, a key that only the pool has, and an McpUpstream of its name. A new pod has five minutes to
# start its server, and only then is the old one stopped. A release without an operator needs operator.runsIn.
# A null takes one out.
stdioServers: {}
#  memory:
#    # ${NAME} is a variable, as in an editor's file.
#    command: [npx, -y, "@modelcontextprotocol/server-memory@2026.8.31"]
#    # The default is this chart's image, which has Node and npx. Build your own FROM that one.
#    image: registry.example.com/memory:1
#    # The server also gets PATH, HOME and the proxy settings above.
#    env: [{name: MEMORY_FILE_PATH, value: /tmp/memory.json}]
#    # More fields of its McpUpstream. With `namespaces`, the server and its key are shared.
#    upstream: {description: What the team has learnt}
#    # Change it to rotate the key. The Secret codemode-stdio-NAME has two keys, and the server accepts both. Callers
#    # move to the second at once. The first is replaced three minutes later, when sidecars have followed, and a
#    # further rotation waits three more.
#    keyVersion: 1
#    # Also resources, volumes, volumeMounts, serviceAccountName, podLabels, podAnnotations, nodeSelector,
#    # tolerations and affinity. By default the pod may use 768Mi, has no token, and can write only to /tmp.

podDisruptionBudget:
  enabled: true

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Percent of the CPU request. null: do not scale on CPU.
  targetCpuPercent: 200
  # Average of codemode_pool_saturation, in percent. Needs a custom metrics adapter.
  targetSaturationPercent: null
  behavior: {}

networkPolicy:
  enabled: false
  # Who may reach port 3000. The default is every pod in this namespace. Add your ingress controller's pods.
  callers:
    - podSelector: {}
  # Who may reach the admin port, besides the operator. With operator.runsIn, only that namespace's operator may.
  scrapers:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Empty: the pool may dial anything. Otherwise DNS and these rules, which must cover the API server, the upstreams,
  # the database and any proxy. On OpenShift, DNS includes port 5353.
  egress: []

monitoring:
  # prometheus.io/* annotations on the pods. Left out when the PodMonitor is on, so that nothing is scraped twice.
  scrapeAnnotations: true
  # The release of kube-prometheus-stack, which selects monitors and rules by that label. Empty: no such label.
  release: kube-prometheus-stack
  # For the pool, the operator and this namespace's sidecars.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # The alerts cover every namespace, so turn them on in only one release.
  prometheusRule:
    enabled: false
    # Where the people on call can read docs/guides/monitoring.md.
    runbookUrl: docs/guides/monitoring.md
    labels: {}
  # A ConfigMap that Grafana's dashboard sidecar picks up. Its operator panels ignore the chosen namespace, since one
  # operator can serve many.
  dashboard:
    enabled: false
    # Empty: this namespace.
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

operator:
  # false: another release's operator serves this namespace, and that release owns the CRDs.
  enabled: true
  # With `enabled: false`, the namespace of that release. This one then lets its operator in.
  runsIn: ""
  # One leads, and another takes over when its 15s Lease lapses.
  replicas: 2
  # Serve each namespace whose release names this one in `runsIn`. It takes two small ClusterRoles. For a release with
  # nothing cluster-wide, turn this and crds.install off. `namespaces` is then the whole list, and pods in a namespace
  # that leaves it keep their last grants.
  onboarding: true
  # Namespaces that this release lets the operator into. They must exist. With `onboarding`, one that leaves the list
  # is served until its RoleBinding is deleted. Keep the whole list here, because an upgrade updates only the listed
  # namespaces' Roles.
  namespaces: []
  # Serve every namespace, with a ClusterRole that can read every Secret. No namespace may have two operators.
  allNamespaces: false
  serviceAccount:
    annotations: {}
  resources:
    requests:
      cpu: 50m
      memory: 192Mi
    limits:
      memory: 768Mi
  env: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""

crds:
  # Installed and upgraded with the operator, and kept on uninstall. Set false if another operator's release owns them.
  # Unless both this and operator.onboarding are off, the ClusterRoles codemode-view-from-NAMESPACE and
  # codemode-admin-from-NAMESPACE add both kinds to the roles view and admin.
  install: true

# More objects for the release, such as policies or ExternalSecrets. Each is an object or its text, and is a template.
extraObjects: []
