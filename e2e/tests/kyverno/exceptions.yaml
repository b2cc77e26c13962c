apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: lab, namespace: default}
spec:
  exceptions: [{policyName: by-namespace, ruleNames: ["by-*"]}]
  match: {any: [{resources: {kinds: [Pod, Deployment], namespaces: [lab]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: names, namespace: default}
spec:
  exceptions: [{policyName: by-name, ruleNames: [by-name]}, {policyName: by-namespace, ruleNames: [another]}]
  match: {any: [{resources: {kinds: [Pod], names: [debug-*, hub]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: conditions, namespace: default}
spec:
  exceptions: [{policyName: by-condition, ruleNames: [by-condition]}]
  match: {any: [{resources: {kinds: [Pod]}}]}
  conditions:
    any: [{key: "{{ request.object.metadata.labels.team || '' }}", operator: Equals, value: red}]
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: expressions, namespace: default}
spec:
  policyRefs: [{name: in-cel, kind: ValidatingPolicy}]
  matchConditions:
  - {name: lab, expression: "object.metadata.namespace == 'lab'"}
  - {name: debug, expression: "object.metadata.name == 'plain' || object.metadata.name.startsWith('debug')"}
