apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: house}
spec:
  validationFailureAction: Enforce
  rules:
  - name: owner
    match:
      any:
      - resources: {kinds: [Pod], namespaces: [team-*]}
      - resources: {kinds: [Pod], selector: {matchLabels: {tier: gold}}}
    exclude:
      any:
      - resources: {names: [debug-*]}
      - subjects: [{kind: User, name: "o'brien"}]
      - clusterRoles: [cluster-admin]
    validate:
      message: name an owner
      cel:
        expressions:
        - expression: has(object.metadata.labels.owner)
  - name: jmespath
    match: {any: [{resources: {kinds: [Pod]}}]}
    validate:
      deny: {conditions: [{key: "{{ length(request.object.spec.containers) }}", operator: GreaterThan, value: 4}]}
  - name: signed
    match: {any: [{resources: {kinds: [Pod]}}]}
    verifyImages: [{imageReferences: ["*"]}]
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: looks-up}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  validations:
  - expression: resource.Get('v1', 'secrets', 'a', 'b').data.open == 'true'
