# The image that you built and pushed: one string, or {repository, tag} or {repository, digest}. Chart.yaml has
# the default.
image: null
imagePullSecrets: []
replicas: 2
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 256Mi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# If empty, the replicas prefer different nodes.
topologySpreadConstraints: []
# Give maxUnavailable or minAvailable. With neither, one replica may be unavailable.
podDisruptionBudget: {enabled: true}
podAnnotations: {}
podLabels: {}
# For every object of the chart, and its Pods.
commonLabels: {}
extraVolumes: []
extraVolumeMounts: []
# If empty, the chart's own PriorityClass.
priorityClassName: ""

# The port that the API server calls. The control plane of a private GKE cluster can reach 10250.
port: 9443
metricsPort: 8080
# For a control plane that cannot reach the Pods' network, as on EKS with another CNI. Each replica needs its own node.
hostNetwork: false
# Admits only these addresses to the webhook's port, such as [10.0.0.0/28]. If empty, there is no NetworkPolicy.
apiServerCIDRs: []

# Flags, as variables: {PODUSHER_LOG_LEVEL: debug}, or {NAME: {valueFrom: ...}}. One replaces a default of the same name.
env: {}
# Serve this Secret (tls.crt, tls.key and ca.crt) in place of a certificate that Podusher rotates.
certificateSecret: ""
# For the image guard: a Secret of the type kubernetes.io/dockerconfigjson, and a ConfigMap with the registries' ca.crt.
registrySecret: ""
registryCAConfigMap: ""
# The CRDs are upgraded with the chart, and stay after an uninstall, as do your policies.
installCRD: true
# Let Podusher read NetworkAttachmentDefinitions, which only networkResources needs.
networks: true
# Let Podusher keep a MutatingAdmissionPolicy, which only policies with standby: true need.
standby: true

# These two need the Prometheus Operator. Its Prometheus may select them by the labels below.
serviceMonitor: false
alerts: false
monitoringLabels: {}
