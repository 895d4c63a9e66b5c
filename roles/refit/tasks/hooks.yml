---
- name: Ask the operator
  ansible.builtin.include_tasks: prompt.yml
  when: _refit_between.prompt | length > 0

- name: Run the hooks
  ansible.builtin.include_tasks: "{{ _refit_hook }}"
  loop: "{{ _refit_between.hooks }}"
  loop_control:
    loop_var: _refit_hook

# A worker that waits for room comes here too, since only a new task learns which hosts have been lost meanwhile.
- name: Go on
  ansible.builtin.include_tasks: visit.yml
