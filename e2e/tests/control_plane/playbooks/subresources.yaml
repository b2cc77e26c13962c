# Every hook denies whatever it is sent.
- version: v1
  kind: Pod
  webhooks:
    validating:
    - {path: /exec, playbook: refuse.yml, timeoutSeconds: 30, subresources: [exec], operations: [CONNECT]}
    - {path: /both, playbook: refuse.yml, timeoutSeconds: 30, subresources: ["", status], operations: [UPDATE]}
    # From here on, none is ever called.
    - {path: /bare-connect, playbook: refuse.yml, operations: [CONNECT]}
    - {path: /no-connect, playbook: refuse.yml, subresources: [attach, portforward, proxy]}
    - {path: /log, playbook: refuse.yml, subresources: [log], operations: ["*"]}
    - {path: /misspelt, playbook: refuse.yml, subresources: [evict]}
    - {path: /eviction, playbook: refuse.yml, subresources: [eviction], operations: [DELETE]}
    - path: /selector
      playbook: refuse.yml
      subresources: [attach]
      operations: [CONNECT]
      # Even one that any object without labels would pass.
      objectSelector: {matchExpressions: [{key: absent, operator: DoesNotExist}]}
- group: apps
  version: v1
  kind: Deployment
  webhooks:
    validating: [{path: /scale, playbook: refuse.yml, subresources: [scale], objectSelector: {matchLabels: {app: web}}}]
- group: admissionregistration.k8s.io
  version: v1
  kind: MutatingWebhookConfiguration
  webhooks:
    validating: [{path: /exempt, playbook: refuse.yml}]
- version: v1
  kind: PodExecOptions
  webhooks:
    validating: [{path: /options, playbook: refuse.yml}]
