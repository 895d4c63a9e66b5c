---
- name: Verify the taints and the version
  hosts: kube_control_plane
  gather_facts: false
  tasks:
    - name: Expect the control-plane taint alone, on a node at the new version
      ansible.builtin.command: kubectl get node {{ inventory_hostname }} --output 'jsonpath={.spec.taints[*].key} {.status.nodeInfo.kubeletVersion}'
      changed_when: false
      register: node
      failed_when: node.stdout != 'node-role.kubernetes.io/control-plane v' ~ kube_version
