---
- name: Release the cluster's lock
  kuberefit.kubeadm.cluster_lock:
    state: released
    settings: "{{ _refit_variables.settings }}"
    peers: "{{ _refit_peers }}"
  delegate_to: "{{ _refit_api_host }}"
  run_once: true  # noqa: run-once[task]
