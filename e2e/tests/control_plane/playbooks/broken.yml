- hosts: localhost
  tasks: [{no_such_module: {}}]
