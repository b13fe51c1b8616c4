image:
  # Required: where you pushed leakhound-agent and leakhound-server, such as registry.example.com/tools.
  registry: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

agent:
  enabled: true
  # HOST:PORT of a server outside this release, or several with commas between.
  server: ""
  # The Secret with a token from `leakhound token`. Default name: RELEASE-join.
  joinSecret:
    name: ""
    key: token
  # Where each node keeps its certificate and spool, so that they outlive the pod.
  # Default: /var/lib/leakhound/pods/NAMESPACE/RELEASE.
  stateHostPath: ""
  # Given to every node, for `--label K=V`.
  labels: {}
  # What the server may do on the nodes. The agent gets only the capabilities that these need.
  policy:
    allowAttach: false
    allowSeccompFilter: false
    allowWhy: false
    allowDump: false
    allowHeapGraph: false
    minSampleBytes: 1
  # Read the managed heap's counters from each .NET process.
  dotnetCounters: false
  # Any other key of agent.conf, such as `interval: 5m`. A list repeats its key.
  config: {}
  # `why` copies a process's memory into the agent's container, so raise the limit for that.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

server:
  enabled: true
  # More than one need PostgreSQL.
  replicas: 1
  # The Secret with a postgresql:// URL. With no name, the store is SQLite on a volume.
  databaseSecret:
    name: ""
    key: url
  # SQLite's volume. It has the fleet's CA, so it is kept when the release is removed.
  storage:
    size: 20Gi
    className: ""
    existingClaim: ""
  # What tokens tell nodes and people outside this release to dial. Default: the Service's name.
  advertise: ""
  # What links to the page begin with. Default: the advertised host, and service.webPort.
  webUrl: ""
  service:
    type: ClusterIP
    linkPort: 7421
    webPort: 7422
    annotations: {}
  # Any other key of server.conf, such as `max-store-size: 15G`. A list repeats its key.
  config: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
