---
- name: Wait for a turn
  kuberefit.kubeadm.worker_turn:
    run_id: "{{ refit_run_id }}"
    ticket: "{{ _refit_work.ticket }}"
    drains: "{{ _refit_info.node.name if 'drain' in _refit_work.actions else omit }}"
    pod_selector: "{{ drain_pod_selector | default(omit) }}"
    lost: "{{ _refit_lost }}"
    attempts: "{{ _refit_turn.attempts | default(0) }}"
    peers: "{{ _refit_peers }}"
  delegate_to: "{{ _refit_api_host }}"
  register: _refit_turn

# A new task, unlike a retry, learns which hosts have been lost meanwhile.
- name: Wait on
  ansible.builtin.include_tasks: wait.yml
  when: _refit_turn.waiting
