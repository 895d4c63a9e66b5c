---
- name: Verify
  ansible.builtin.import_playbook: ../shared/verify_taints.yml
