# Runs what the test asks for, and reports what it printed.
- hosts: localhost
  tasks:
  - ansible.builtin.shell: "{{ admission_object.data.text }}"
    register: ran
    failed_when: false
  - podusher_result: {warnings: "{{ ran.stdout_lines + ran.stderr_lines }}"}
