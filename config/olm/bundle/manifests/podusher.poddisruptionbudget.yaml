apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: podusher
  name: podusher
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podusher
