---
- name: Fetch and verify programs and images
  kuberefit.kubeadm.node_stage:
    settings: "{{ _refit_variables.settings }}"
    version: "{{ _refit_version }}"
    images: "{{ _refit_work.images }}"

- name: Check the cluster again, since staging can take long
  kuberefit.kubeadm.upgrade_plan:
    settings: "{{ _refit_variables.settings }}"
    observations: "{{ hostvars.localhost._refit_hosts.verify | map('extract', hostvars, ['_refit_compared', 'observation']) | list }}"
    limited: true
  delegate_to: "{{ _refit_api_host }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_plan

- name: Stop at a refusal
  ansible.builtin.import_tasks: stop.yml
