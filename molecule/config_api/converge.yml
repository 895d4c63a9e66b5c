---
- name: Upgrade
  ansible.builtin.import_playbook: ../shared/upgrade_role.yml
