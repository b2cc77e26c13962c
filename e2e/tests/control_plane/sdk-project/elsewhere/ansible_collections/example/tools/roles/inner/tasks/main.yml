- ansible.builtin.fail:
    msg: "collected: {{ greeting }}"
