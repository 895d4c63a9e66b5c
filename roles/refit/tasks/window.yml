---
- name: Take a turn
  vars:
    _refit_in_window: true
  block:
    - name: Wait for it and take it
      ansible.builtin.import_tasks: turn.yml
  rescue:
    - name: Count the failure
      kuberefit.kubeadm.worker_turn:
        state: failed
        run_id: "{{ refit_run_id }}"
        ticket: "{{ _refit_work.ticket }}"
        lost: "{{ _refit_lost }}"
      delegate_to: "{{ _refit_api_host }}"
      register: _refit_failure
