---
- name: Pause before the change
  ansible.builtin.import_tasks: pause_before.yml
  vars:
    _refit_next: update the control plane on {{ inventory_hostname }}

- name: Update {{ inventory_hostname ~ ' - ' ~ _refit_work.titles['control-plane'] }}
  kuberefit.kubeadm.control_plane_update:
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"

- name: Pause after the change
  ansible.builtin.import_tasks: pause_after.yml
  vars:
    _refit_next: go on; the control plane on {{ inventory_hostname }} is updated, and the node is NOT drained
