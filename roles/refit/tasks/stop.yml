---
- name: Release the lock of a run that ends here
  ansible.builtin.import_tasks: release.yml
  when: _refit_plan.stop | length > 0 and refit_run_id | length > 0

- name: Stop
  ansible.builtin.fail:
    msg: "{{ _refit_plan.stop }}"
  when: _refit_plan.stop | length > 0
  run_once: true  # noqa: run-once[task]
