---
- name: Update {{ inventory_hostname ~ ' - ' ~ _refit_work.titles['control-plane'] }}
  kuberefit.kubeadm.control_plane_update:
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"
