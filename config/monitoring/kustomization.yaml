# Needs the Prometheus Operator's CRDs. Grafana's sidecar finds the dashboard by its label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: podusher-system
resources: [service-monitor.yaml, alerts.yaml]
configMapGenerator:
- name: podusher-dashboard
  files: [dashboard.json]
  options: {disableNameSuffixHash: true, labels: {grafana_dashboard: "1"}}
