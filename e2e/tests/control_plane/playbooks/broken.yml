# An include is read only when it runs, so the check at the start passes.
- hosts: localhost
  tasks: [{include_tasks: unknown-module.yml}]
