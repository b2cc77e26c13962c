# Mounts the Secret podusher-registries, of the type kubernetes.io/dockerconfigjson.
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
          volumes: [{name: registry-credentials, secret: {secretName: podusher-registries}}]
          containers:
          - name: podusher
            env: [{name: PODUSHER_REGISTRY_AUTH_FILE, value: /registry-credentials/.dockerconfigjson}]
            volumeMounts: [{name: registry-credentials, mountPath: /registry-credentials, readOnly: true}]
