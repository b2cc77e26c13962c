apiVersion: scheduling.k8s.io/v1
description: For Podusher, without which guarded Pods cannot be created.
kind: PriorityClass
metadata:
  labels:
    app.kubernetes.io/name: podusher
  name: podusher
value: 1000000000
