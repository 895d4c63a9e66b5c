---
- name: Verify
  ansible.builtin.import_playbook: ../upgrade/verify.yml
