---
- name: Compare the host with its variables
  kuberefit.kubeadm.node_observe:

- name: Plan for the cluster
  kuberefit.kubeadm.cluster_plan:
  delegate_to: "{{ _refit_api_hosts[0] }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_plan

# Two hosts renew it, so that one may reboot.
- name: Take the cluster's lock, which can take 100 s if another run has left it behind
  kuberefit.kubeadm.cluster_lock:
  loop: "{{ _refit_api_hosts[:2] if _refit_plan.locks else [] }}"
  delegate_to: "{{ item }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_lock

- name: Give the lock to the hooks
  ansible.builtin.set_fact:
    refit_run_id: "{{ _refit_lock.results[0].run_id | default('') }}"
  when: _refit_plan.locks
  run_once: true  # noqa: run-once[task]
