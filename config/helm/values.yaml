# The image that you built and pushed.
image: podusher:0.1.0
imagePullSecrets: []
replicas: 2
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 256Mi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
# Flags, as variables: {PODUSHER_LOG_LEVEL: debug}
env: {}
# Serve this Secret (tls.crt, tls.key and ca.crt) in place of a certificate that Podusher rotates.
certificateSecret: ""
# The CRD is upgraded with the chart, and stays after an uninstall, as do your policies.
installCRD: true
# Let Podusher read NetworkAttachmentDefinitions, which only networkResources needs.
networks: true
# Let Podusher keep a MutatingAdmissionPolicy, which only policies with standby: true need.
standby: true
