"""Prints the version of ansible-core. It imports none of Ansible's internals, which differ between versions."""

from ansible.release import __version__

print(__version__)
