---
- name: Observe the host
  kuberefit.kubeadm.node_info:
    inventory_name: "{{ inventory_hostname }}"
    version: "{{ kube_version | default(omit) }}"
    bin_dir: "{{ bin_dir | default(omit) }}"
  register: _refit_info

- name: Start what an interrupted run left out of service
  kuberefit.kubeadm.node_recover:
    settings: "{{ _refit_settings }}"
  when: _refit_info.node.parked | length > 0

- name: Observe the control plane
  kuberefit.kubeadm.control_plane_info:
    settings: "{{ _refit_settings }}"
    overlay: "{{ _refit_overlay }}"
    peers: "{{ _refit_peers }}"
  when: _refit_info.node.api_endpoint | length > 0
  register: _refit_control_plane

- name: Compare the cluster with the inventory
  kuberefit.kubeadm.upgrade_plan:
    settings: "{{ _refit_settings }}"
    nodes: "{{ ansible_play_hosts | map('extract', hostvars, ['_refit_info', 'node']) | list }}"
    observations: >-
      {{ ansible_play_hosts | map('extract', hostvars, '_refit_control_plane')
         | selectattr('observation', 'defined') | map(attribute='observation') | list }}
    must_be_empty: "{{ _refit_verifying | default(false) }}"
  delegate_to: "{{ _refit_api_host }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_plan
