---
- name: End the turn{{ ' and uncordon the worker' if _refit_uncordons | bool else '' }}
  kuberefit.kubeadm.worker_turn:
    state: finished
    run_id: "{{ refit_run_id }}"
    ticket: "{{ _refit_work.ticket }}"
    uncordons: "{{ _refit_info.node.name if _refit_uncordons | bool else omit }}"
    timeout: "{{ refit_timeout | default(omit) }}"
    lost: "{{ _refit_lost }}"
  delegate_to: "{{ _refit_api_host }}"
  vars:
    ansible_control_path: "{{ _refit_api_control_path }}"
