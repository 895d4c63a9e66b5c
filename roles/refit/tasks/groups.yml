---
# One task for all hosts, those outside --limit included: one of them may make the API calls, and needs its groups' variables for that.
- name: Map the older group names
  ansible.builtin.add_host:
    name: "{{ item.0 }}"
    groups: "{{ item.1 }}"
  loop: >-
    {{ groups['kube-master'] | default([]) | product(['kube_control_plane']) | list
       + groups['kube-node'] | default([]) | product(['kube_node']) | list
       + groups['calico-rr'] | default([]) | product(['calico_rr']) | list }}
  changed_when: false

# Inventories keep most settings in this group's variables without ever defining the group.
- name: Derive the k8s_cluster group
  ansible.builtin.add_host:
    name: "{{ item }}"
    groups: k8s_cluster
  loop: >-
    {{ (groups.kube_control_plane | default([]) + groups.kube_node | default([]) + groups.calico_rr | default([]))
       | unique(case_sensitive=true) | reject('in', groups.k8s_cluster | default([])) | list }}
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
  loop: "{{ groups.k8s_cluster | default([]) | union(groups.etcd | default([])) if 'bastion' in groups.all else [] }}"
  when: hostvars[item].ansible_ssh_common_args | default('') is not search('ProxyCommand|ProxyJump|-J ')
  delegate_to: "{{ item }}"
  delegate_facts: true
  run_once: true  # noqa: run-once[task]
