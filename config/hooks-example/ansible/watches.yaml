- group: example.com
  version: v1
  kind: Cache
  webhooks:
    mutating:
    - role: defaults
      path: /mutate
    validating:
    - playbook: validate.yml
      path: /validate
      vars: {most: 9}
    conversion:
    - playbook: convert.yml
      path: /convert
