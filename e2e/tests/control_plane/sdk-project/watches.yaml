# As operator-sdk lays a project out.
- version: v1
  kind: ConfigMap
  role: reconcile
  reconcilePeriod: 1m
  vars:
    team: ${TEAM}
    greeting: "{{ team | upper }} saw {{ admission_object.data.text }}"
    level: of the entry
  webhooks:
    validating:
    - {path: /role, role: local, timeoutSeconds: 30, objectSelector: {matchLabels: {hook: role}}, vars: {level: of the hook}}
    - {path: /playbook, playbook: playbooks/check.yml, timeoutSeconds: 30, objectSelector: {matchLabels: {hook: playbook}}}
    - {path: /collection, role: example.tools.outer, timeoutSeconds: 30, objectSelector: {matchLabels: {hook: collection}}}
    - {path: /path, role: shared, timeoutSeconds: 30, objectSelector: {matchLabels: {hook: path}}}
