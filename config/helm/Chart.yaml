apiVersion: v2
name: podusher
description: Fixes or refuses Pods on shared GPU and SR-IOV clusters
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
annotations:
  # The default of the value `image`. In values.yaml a string would draw a warning from Helm for each who gives a map.
  podusher.dev/image: podusher:0.3.0
