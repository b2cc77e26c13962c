- version: v1
  kind: ConfigMap
  webhooks:
    mutating:
    - {path: /playbook, playbook: judge.yml, timeoutSeconds: 20, objectSelector: {matchLabels: {hook: playbook}}}
    - {path: /role, role: outer, timeoutSeconds: 20, objectSelector: {matchLabels: {hook: role}}}
    validating:
    - {path: /shell, playbook: shell.yml, timeoutSeconds: 30, objectSelector: {matchLabels: {hook: shell}}}
    - {path: /brief, playbook: shell.yml, timeoutSeconds: 10, objectSelector: {matchLabels: {hook: brief}}}
    - {path: /faults, playbook: faults.yml, timeoutSeconds: 30, objectSelector: {matchLabels: {hook: faults}}}
    - {path: /broken, playbook: broken.yml, objectSelector: {matchLabels: {hook: broken}}}
    - {path: /ignored, playbook: broken.yml, failurePolicy: Ignore, objectSelector: {matchLabels: {hook: ignored}}}
# Its API is registered, but does not answer.
- group: down.example.com
  version: v1
  kind: Thing
  webhooks:
    validating: [{path: /thing, playbook: judge.yml}]
