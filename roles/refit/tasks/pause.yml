---
- name: Ask the operator
  ansible.builtin.include_tasks: prompt.yml
  when: _refit_prompt | length > 0

- name: Let the seconds pass
  ansible.builtin.wait_for:
    timeout: "{{ _refit_seconds }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
  when: _refit_prompt | length == 0
