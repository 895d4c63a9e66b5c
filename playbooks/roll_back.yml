---
- name: Go back to a backup's binaries, manifests, configuration and data
  import_playbook: parts/restore.yml
  vars:
    _refit_rolls_back: true
