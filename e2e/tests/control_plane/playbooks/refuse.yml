- hosts: localhost
  tasks:
  - fail:
      msg: >-
        refused {{ admission_request.operation }} of {{ admission_object.kind }}
        through '{{ admission_request.subResource | default('') }}'
        {{ admission_object.command | default([]) | join(' ') }}
