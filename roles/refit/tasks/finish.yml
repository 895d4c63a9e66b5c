---
- name: Release the cluster's lock
  kuberefit.kubeadm.run_finish:
  delegate_to: "{{ _refit_api_hosts[0] }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_end

- name: Summary
  ansible.builtin.debug:
    msg: "{{ _refit_end.summary }}"
  when: _refit_end.summary | length > 0
  run_once: true  # noqa: run-once[task]

- name: Stop
  ansible.builtin.fail:
    msg: "{{ _refit_end.stop }}"
  when: inventory_hostname in _refit_end.blamed
