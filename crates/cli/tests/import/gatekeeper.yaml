apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: fewcontainers}
spec:
  crd:
    spec:
      names: {kind: FewContainers}
      validation:
        openAPIV3Schema: {type: object, properties: {most: {type: integer, default: 1}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    code:
    - engine: K8sNativeValidation
      source:
        validations:
        - expression: size(variables.anyObject.spec.containers) <= variables.params.most
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: FewContainers
metadata: {name: few}
spec:
  enforcementAction: warn
  parameters: {}
  match:
    kinds: [{apiGroups: [""], kinds: [Pod]}]
    excludedNamespaces: [infra]
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: inrego}
spec:
  crd: {spec: {names: {kind: InRego}}}
  targets: [{target: admission.k8s.gatekeeper.sh, rego: package inrego}]
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: InRego
metadata: {name: old}
