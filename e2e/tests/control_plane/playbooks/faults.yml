# Each way for a task to end badly, picked by name.
- hosts: localhost
  vars: {fault: "{{ admission_object.data.text }}"}
  tasks:
  - {ansible.builtin.assert: {that: false, fail_msg: said no}, when: fault == 'assert'}
  - {ansible.builtin.command: "false", when: fault == 'module'}
  - {ansible.builtin.command: "false", no_log: true, when: fault == 'hidden'}
  - {ansible.builtin.debug: {}, failed_when: true, when: fault == 'failed_when'}
  - {ansible.builtin.fail: {}, loop: [1], when: fault == 'loop'}
  - {ansible.builtin.debug: {msg: "{{ a b }}"}, when: fault == 'template'}
  - {ansible.builtin.debug: {}, when: [fault == 'condition', a ===]}
  - {ansible.builtin.debug: {}, failed_when: a ===, when: fault == 'bad failed_when'}
  - {ansible.builtin.assert: {that: nothing == 1}, when: fault == 'undefined'}
  - {ansible.builtin.debug: {msg: "{{ a b }}"}, loop: [1], when: fault == 'template in a loop'}
  - {ansible.builtin.include_role: {name: absent}, when: fault == 'include'}
  - {raises: {}, when: fault == 'exception'}
  - {ansible.builtin.assert: {that: item.fine}, loop: [{fine: false}, {}], when: fault == 'no and a crash'}
  - block: [{ansible.builtin.fail: {}}]
    always: [{ansible.builtin.debug: {msg: "{{ nothing }}"}}]
    when: fault == 'no, then a crash'
  - block: [{ansible.builtin.fail: {}}]
    rescue: [{ansible.builtin.debug: {msg: "{{ nothing }}"}}]
    when: fault == 'crash in a rescue'
