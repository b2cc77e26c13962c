- hosts: localhost
  tasks:
  - name: Refuse a Cache that is too large
    ansible.builtin.fail:
      msg: "a Cache has at most {{ most }} members"
    when: admission_object.spec.size > most
