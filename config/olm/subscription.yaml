# Installs Podusher from your catalog. Set the image first.
apiVersion: v1
kind: Namespace
metadata:
  name: podusher-system
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: podusher, namespace: podusher-system}
spec:
  sourceType: grpc
  image: podusher-catalog:0.3.0
  grpcPodConfig: {securityContextConfig: restricted}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: podusher, namespace: podusher-system}
spec: {}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: podusher, namespace: podusher-system}
spec: {name: podusher, channel: alpha, source: podusher, sourceNamespace: podusher-system}
