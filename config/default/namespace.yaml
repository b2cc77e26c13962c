apiVersion: v1
kind: Namespace
metadata:
  name: podusher-system
  labels:
    app.kubernetes.io/name: podusher
    pod-security.kubernetes.io/enforce: restricted
