apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../hooks, crd.yaml]
patches:
# A conversion hook needs this for its CRD. Add what your playbooks read in the same way.
- target: {kind: ClusterRole, name: podusher-hooks}
  patch: |
    - op: add
      path: /rules/-
      value:
        apiGroups: [apiextensions.k8s.io]
        resources: [customresourcedefinitions]
        resourceNames: [caches.example.com]
        verbs: [get, patch]
