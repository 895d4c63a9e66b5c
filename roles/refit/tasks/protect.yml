---
- name: Take a snapshot of etcd
  kuberefit.kubeadm.cluster_backup:
    settings: "{{ _refit_variables.settings }}"
    peers: "{{ _refit_peers }}"
