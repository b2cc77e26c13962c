- ansible.builtin.fail:
    msg: "local, {{ level }}: {{ greeting }}"
