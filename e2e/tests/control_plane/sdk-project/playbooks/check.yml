- hosts: localhost
  roles: [local]
