---
- name: Report, and release the cluster's lock if this run has it
  kuberefit.kubeadm.run_finish:
  delegate_to: "{{ _refit_api_hosts[0] }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_end

- name: Fail if the run has not finished
  ansible.builtin.fail:
    msg: "{{ _refit_end.stop }}"
  when: inventory_hostname in _refit_end.blamed
