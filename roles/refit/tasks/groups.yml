---
- name: Map the older group names
  ansible.builtin.group_by:
    key: "{{ item.value }}"
  loop: "{{ {'kube-master': 'kube_control_plane', 'kube-node': 'kube_node'} | dict2items | selectattr('key', 'in', group_names) }}"
  changed_when: false

# Inventories keep most settings in this group's variables without ever defining the group.
- name: Derive the k8s_cluster group
  ansible.builtin.group_by:
    key: k8s_cluster
  when: group_names | intersect(['kube_control_plane', 'kube_node', 'calico_rr']) | length > 0
  changed_when: false

- name: Require a control plane
  ansible.builtin.assert:
    that: groups.kube_control_plane | default([]) | length > 0
    fail_msg: The inventory has no host in the group kube_control_plane.
    quiet: true
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
