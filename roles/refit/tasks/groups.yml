---
- name: Map the older group names
  ansible.builtin.group_by:
    key: "{{ item.value }}"
  loop: >-
    {{ {'kube-master': 'kube_control_plane', 'kube-node': 'kube_node', 'calico-rr': 'calico_rr'}
       | dict2items | selectattr('key', 'in', group_names) }}
  changed_when: false

# Inventories keep most settings in this group's variables without ever defining the group.
- name: Derive the k8s_cluster group
  ansible.builtin.group_by:
    key: k8s_cluster
  when: group_names | intersect(['kube_control_plane', 'kube_node', 'calico_rr']) | length > 0
  changed_when: false

# One of them makes the API calls, and needs its groups' connection variables for that.
- name: Do the same for control-plane hosts outside --limit
  ansible.builtin.add_host:
    name: "{{ item }}"
    groups: [kube_control_plane, k8s_cluster]
  loop: "{{ (groups.kube_control_plane | default([]) + groups['kube-master'] | default([])) | unique | reject('in', ansible_play_hosts_all) }}"
  changed_when: false

- name: Require a control plane
  ansible.builtin.assert:
    that: groups.kube_control_plane | default([]) | length > 0
    fail_msg: The inventory has no host in the group kube_control_plane.
    quiet: true
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true

- name: Connect through the bastion
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    ansible_ssh_common_args: "{{ hostvars[item].ansible_ssh_common_args | default('') }} -o {{ ('ProxyCommand=' ~ _refit_proxy_command) | quote }}"
  loop: "{{ groups.k8s_cluster | default([]) if 'bastion' in groups.all else [] }}"
  when: hostvars[item].ansible_ssh_common_args | default('') is not search('ProxyCommand|ProxyJump|-J ')
  delegate_to: "{{ item }}"
  delegate_facts: true
  run_once: true  # noqa: run-once[task]
