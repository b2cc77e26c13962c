- ansible.builtin.fail: {msg: "an earlier run left its data"}
  when: copied is defined
- ansible.builtin.set_fact: {copied: "{{ admission_object.data }}"}
- ansible.builtin.fail: {msg: "refused: {{ copied.text }}"}
  when: copied.verdict == 'deny'
- podusher_result:
    object: "{{ admission_object | combine({'data': {'copy': copied.text, 'by': admission_request.userInfo.username}}, recursive=true) }}"
    warnings: ["saw {{ copied.text }}"]
  when: copied.verdict == 'mutate'
