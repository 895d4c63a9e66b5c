---
- name: Update kube-proxy and CoreDNS
  kuberefit.kubeadm.addons_update:
    settings: "{{ _refit_settings }}"
    overlay: "{{ _refit_overlay }}"
    peers: "{{ _refit_peers }}"
