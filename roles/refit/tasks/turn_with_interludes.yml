---
- name: Upgrade the kubelet
  ansible.builtin.import_tasks: kubelet.yml

- name: End the turn
  ansible.builtin.import_tasks: turn_end.yml
  vars:
    _refit_uncordons: false
