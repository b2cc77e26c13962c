- ansible.builtin.fail:
    msg: "shared: {{ greeting }}"
