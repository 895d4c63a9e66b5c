---
- name: Put a backup's data into etcd
  import_playbook: parts/restore.yml
  vars:
    _refit_rolls_back: false
