---
- name: Run the hooks between the control plane and the workers
  ansible.builtin.include_tasks: "{{ _refit_hook }}"
  loop: "{{ _refit_work.hooks.before_workers }}"
  loop_control:
    loop_var: _refit_hook
