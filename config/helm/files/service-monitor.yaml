apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: podusher
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: podusher, app.kubernetes.io/component: metrics}
  endpoints: [{port: metrics, interval: 30s}]
