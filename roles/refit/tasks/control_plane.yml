---
- name: Update the configuration and the static pods
  kuberefit.kubeadm.control_plane_update:
    settings: "{{ _refit_settings }}"
    overlay: "{{ _refit_overlay }}"
    peers: "{{ _refit_peers }}"
