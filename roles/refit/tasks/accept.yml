---
- name: Stop at a refusal
  ansible.builtin.import_tasks: stop.yml

- name: Record which settings the variables own
  kuberefit.kubeadm.node_record:
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"
  when: inventory_hostname in _refit_plan.hosts.record
