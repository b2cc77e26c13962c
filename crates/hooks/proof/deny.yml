# Denies, with its input as the message.
- hosts: localhost
  tasks:
  - fail:
      msg: "{{ admission_object.text }}"
