# An uninstall deletes what has the label app.kubernetes.io/name. This lacks it, since it may hold your own Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: podusher-hooks
  labels:
    pod-security.kubernetes.io/enforce: restricted
