- hosts: localhost
  vars:
    field: "{{ 'size' if desired_api_version == 'example.com/v1' else 'replicas' }}"
    members: "{{ conversion_object.spec | default({}) | dict2items | map('combine', {'key': field}) | items2dict }}"
  tasks:
  - name: Rename the only field
    podusher_result:
      object: "{{ conversion_object | combine({'spec': members}) }}"
