---
- name: Pause after the change
  ansible.builtin.include_tasks: pause.yml
  vars:
    _refit_prompt: "{{ _refit_next if upgrade_node_post_upgrade_confirm | default(false) | bool else '' }}"
    _refit_seconds: "{{ upgrade_node_post_upgrade_pause_seconds | default(0) | int }}"
  when: _refit_prompt | length > 0 or _refit_seconds | int > 0
