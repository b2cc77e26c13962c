# Returns its input as it came, and as a task copied it.
- hosts: localhost
  tasks:
  - set_fact:
      copied: "{{ admission_object }}"
  - podusher_result:
      object:
        given: "{{ admission_object }}"
        copied: "{{ copied }}"
