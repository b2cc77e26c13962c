apiVersion: v1
kind: Namespace
metadata:
  name: podusher-hooks
  labels:
    app.kubernetes.io/name: podusher-hooks
    pod-security.kubernetes.io/enforce: restricted
