---
- name: Repair one node as a fork would
  hosts: kube_control_plane[1]
  gather_facts: false
  vars:
    node_taints: []
  roles:
    - kuberefit.kubeadm.node_taint
  post_tasks:
    - name: Expect the taint
      ansible.builtin.command: kubectl get node {{ inventory_hostname }} --output 'jsonpath={..taints}'
      changed_when: false
      register: taints
      failed_when: "'control-plane' not in taints.stdout"

- name: Repair the others, and finish the upgrade
  ansible.builtin.import_playbook: kuberefit.kubeadm.upgrade_cluster
