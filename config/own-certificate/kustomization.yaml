# Serves the Secret podusher-tls (tls.crt, tls.key and ca.crt), which you or cert-manager keep.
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
          volumes: [{name: certificate, secret: {secretName: podusher-tls}}]
          containers:
          - name: podusher
            env: [{name: PODUSHER_DISABLE_CERT_ROTATION, value: "true"}]
            volumeMounts: [{name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
