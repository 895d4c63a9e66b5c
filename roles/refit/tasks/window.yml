---
- name: Take a turn
  vars:
    _refit_in_window: true
  block:
    - name: Wait
      ansible.builtin.import_tasks: wait.yml

    - name: Update the kubelet
      ansible.builtin.import_tasks: kubelet.yml
      when: _refit_turn.admitted

    - name: Make room for the next worker
      kuberefit.kubeadm.worker_turn:
        state: finished
        run_id: "{{ refit_run_id }}"
        ticket: "{{ _refit_work.ticket }}"
        lost: "{{ _refit_lost }}"
      delegate_to: "{{ _refit_api_host }}"
      when: _refit_turn.admitted
  rescue:
    - name: Count the failure
      kuberefit.kubeadm.worker_turn:
        state: failed
        run_id: "{{ refit_run_id }}"
        ticket: "{{ _refit_work.ticket }}"
        lost: "{{ _refit_lost }}"
      delegate_to: "{{ _refit_api_host }}"
      register: _refit_failure
