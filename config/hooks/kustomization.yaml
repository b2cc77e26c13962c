# It shares nothing with the operator, so it installs beside any install of that, or alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, rbac.yaml, deployment.yaml]
