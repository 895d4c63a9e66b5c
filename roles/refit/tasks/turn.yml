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
  vars:
    ansible_control_path: "{{ _refit_api_control_path }}"
  register: _refit_turn

# Every task, even a skipped one, costs the controller a fork. So a turn has none between these.
- name: Take a turn without hooks or pauses
  when: _refit_turn.admitted and not _refit_has_interludes
  block:
    - name: Drain
      ansible.builtin.import_tasks: drain.yml

    - name: Update
      ansible.builtin.import_tasks: kubelet_update.yml

    - name: End the turn
      ansible.builtin.import_tasks: turn_end.yml
      vars:
        _refit_uncordons: "{{ 'uncordon' in _refit_work.actions }}"

- name: Take a turn with hooks or pauses
  ansible.builtin.include_tasks: turn_with_interludes.yml
  when: _refit_turn.admitted and _refit_has_interludes

# A new task, unlike a retry, learns which hosts have been lost meanwhile.
- name: Wait on
  ansible.builtin.include_tasks: turn.yml
  when: _refit_turn.waiting
