---
- name: Observe again, and expect an empty plan
  ansible.builtin.import_tasks: observe.yml
  vars:
    _refit_verifying: true

- name: Forget the variables that were deleted
  ansible.builtin.import_tasks: accept.yml
