---
- name: Ask the run that is under way to stop after the hosts in progress
  import_playbook: parts/control.yml
  vars:
    _refit_action: stop
