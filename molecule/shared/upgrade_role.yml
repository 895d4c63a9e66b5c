---
- name: Upgrade as a fork would
  hosts: kube_control_plane
  gather_facts: false
  roles:
    - kuberefit.kubeadm.kubeadm_upgrade
