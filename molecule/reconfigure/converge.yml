---
- name: Reconfigure
  ansible.builtin.import_playbook: ../shared/upgrade_role.yml
