# Mounts the ConfigMap podusher-registry-ca, whose ca.crt holds the CAs of your registries.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: podusher, namespace: podusher-system}
    spec:
      template:
        spec:
          volumes: [{name: registry-ca, configMap: {name: podusher-registry-ca}}]
          containers:
          - name: podusher
            env: [{name: PODUSHER_REGISTRY_CA_FILE, value: /registry-ca/ca.crt}]
            volumeMounts: [{name: registry-ca, mountPath: /registry-ca, readOnly: true}]
