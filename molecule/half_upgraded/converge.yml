---
- name: Upgrade the cluster
  ansible.builtin.import_playbook: kuberefit.kubeadm.upgrade_cluster
