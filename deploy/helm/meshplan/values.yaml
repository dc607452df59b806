image:
  # Build it from deploy/Dockerfile and push it where the cluster can pull it.
  repository: meshplan
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The chart installs only with TLS and either mutual TLS or tokens, or with `insecure`. The server
# picks up changes to these Secrets without a restart.
tls:
  # A Secret with tls.crt and tls.key, as cert-manager writes it.
  secretName: ""
  # Clients must show a certificate signed by that Secret's ca.crt.
  mutual: false
# A Secret whose key `tokens` holds bearer tokens, one a line.
tokenSecretName: ""
# Answer anyone who can reach the pods.
insecure: false

# Serve the JSON API and the web page too, on port 8080.
http: false
# Further flags of meshplan-server, such as [--max-searches, "4"].
extraArgs: []

# Without autoscaling.
replicas: 2
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 8
  targetCpuPercent: 60
# Replicas that a node drain may take away at once.
maxUnavailable: 1

resources:
  requests: {cpu: "1", memory: 256Mi}
  limits: {cpu: "2", memory: 2Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
