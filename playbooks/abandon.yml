---
- name: Stop the run, lift its cordons and taints, and release its lock
  import_playbook: parts/control.yml
  vars:
    _refit_action: abandon
