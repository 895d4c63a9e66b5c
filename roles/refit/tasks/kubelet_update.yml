---
- name: Update {{ _refit_subject ~ ('' if _refit_in_window else ' - ' ~ _refit_work.titles.kubelets | default('nothing left to do')) }}
  kuberefit.kubeadm.kubelet_upgrade:
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"
    version: "{{ _refit_version }}"
