"""A module that crashes."""

from ansible.module_utils.basic import AnsibleModule

AnsibleModule({})
raise ValueError
