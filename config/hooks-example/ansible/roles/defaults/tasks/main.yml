- name: Give a Cache three members unless it says otherwise
  podusher_result:
    object: "{{ {'spec': {'size': 3}} | combine(admission_object, recursive=true) }}"
