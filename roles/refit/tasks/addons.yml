---
- name: Roll the addons - {{ _refit_work.titles.addons }}
  kuberefit.kubeadm.addons_update:
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"
