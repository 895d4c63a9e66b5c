---
- name: Upgrade the control plane
  ansible.builtin.import_playbook: ../shared/upgrade_role.yml

- name: Upgrade the kubelets
  ansible.builtin.import_playbook: kuberefit.kubeadm.upgrade_cluster
