---
- name: Set role_node_taints and inventory_node_taints
  ansible.builtin.set_fact:
    role_node_taints: >-
      {{ ['nvidia.com/gpu=:NoSchedule'] if nvidia_accelerator_enabled | default(false) | bool
         and inventory_hostname in nvidia_gpu_nodes | default([]) else [] }}
    inventory_node_taints: "{{ [node_taints | default([], true)] | flatten }}"

- name: Bring the node's taints in line
  kuberefit.kubeadm.node_taint:
    name: "{{ kube_override_hostname | default(inventory_hostname, true) | lower }}"
    taints: "{{ role_node_taints + inventory_node_taints }}"
    control_plane: "{{ 'kube_node' not in group_names if 'kube_control_plane' in group_names else omit }}"
    prune: true
    kubeconfig: "{{ kube_config_dir | default('/etc/kubernetes') }}/admin.conf"
  delegate_to: "{{ first_kube_control_plane | default(groups.kube_control_plane[0]) }}"
