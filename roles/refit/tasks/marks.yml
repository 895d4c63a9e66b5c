---
- name: Label and taint the nodes
  kuberefit.kubeadm.node_marks:
    nodes: "{{ hostvars.localhost._refit_hosts.marks }}"
    settings: "{{ _refit_variables.settings }}"
    peers: "{{ _refit_peers }}"
  delegate_to: "{{ _refit_api_host }}"
