- version: v1
  kind: ConfigMap
  webhooks:
    mutating:
    - {path: /playbook, playbook: judge.yml, timeoutSeconds: 20, objectSelector: {matchLabels: {hook: playbook}}}
    - {path: /role, role: judge, timeoutSeconds: 20, objectSelector: {matchLabels: {hook: role}}}
    validating:
    - {path: /shell, playbook: shell.yml, timeoutSeconds: 30, objectSelector: {matchLabels: {hook: shell}}}
    - {path: /brief, playbook: shell.yml, timeoutSeconds: 10, objectSelector: {matchLabels: {hook: brief}}}
    - {path: /broken, playbook: broken.yml, objectSelector: {matchLabels: {hook: broken}}}
    - {path: /ignored, playbook: broken.yml, failurePolicy: Ignore, objectSelector: {matchLabels: {hook: ignored}}}
