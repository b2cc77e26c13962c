- hosts: localhost
  roles: [judge]
