---
- name: Leave the control plane with only the legacy taint
  ansible.builtin.command: kubectl taint nodes --selector node-role.kubernetes.io/control-plane --overwrite {{ item }}
  loop:
    - node-role.kubernetes.io/master:NoSchedule node-role.kubernetes.io/control-plane:NoSchedule
    - node-role.kubernetes.io/control-plane-
  when: inventory_hostname == groups.kube_control_plane[0]
  changed_when: true
