---
- name: Take a turn
  vars:
    _refit_in_window: true
  block:
    - name: Wait
      ansible.builtin.import_tasks: wait.yml

    - name: Take the turn with its hooks and pauses
      ansible.builtin.include_tasks: kubelet.yml
      when: _refit_turn.admitted and _refit_has_interludes

    # Each skipped task would cost the controller a fork, while the node is out of service.
    - name: Take the turn without any
      when: _refit_turn.admitted and not _refit_has_interludes
      block:
        - name: Drain
          ansible.builtin.import_tasks: drain.yml

        - name: Update
          ansible.builtin.import_tasks: kubelet_update.yml

        - name: Uncordon
          ansible.builtin.import_tasks: uncordon.yml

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
