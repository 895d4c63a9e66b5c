---
- name: Uncordon {{ _refit_subject }}
  kuberefit.kubeadm.node_drain:
    name: "{{ _refit_info.node.name }}"
    run_id: "{{ refit_run_id }}"
    state: released
    timeout: "{{ refit_timeout | default(omit) }}"
  delegate_to: "{{ _refit_api_host }}"
  when: "'uncordon' in _refit_work.actions"
