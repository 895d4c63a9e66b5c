---
# For running by path. A collection's playbook cannot have a hyphen in its name.
- name: Upgrade the cluster
  ansible.builtin.import_playbook: upgrade_cluster.yml
