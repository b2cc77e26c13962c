apiVersion: v2
name: podusher
description: Fixes or refuses Pods on shared GPU and SR-IOV clusters
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
