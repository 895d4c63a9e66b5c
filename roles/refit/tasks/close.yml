---
- name: Count the workers that are done
  kuberefit.kubeadm.worker_turn:
    state: closed
    run_id: "{{ refit_run_id }}"
    lost: "{{ _refit_lost }}"
  delegate_to: "{{ _refit_api_host }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_window

- name: Release the lock of a run that ends here
  ansible.builtin.import_tasks: release.yml
  when: _refit_window.stop | length > 0

# The recap should blame the workers that failed. One that became unreachable is there already.
- name: Stop
  ansible.builtin.fail:
    msg: "{{ _refit_window.stop }}"
  when: _refit_failure is defined or (_refit_lost | length > 0 and inventory_hostname == ansible_play_hosts[0])
