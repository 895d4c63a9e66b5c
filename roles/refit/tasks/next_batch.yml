---
# Ansible starts the next batch after a host has become unreachable, whatever the play says.
- name: Stop after a host that was lost
  ansible.builtin.fail:
    msg: >-
      The run did not finish on {{ _refit_lost | join(', ') }}, so it stops here.
      Run again once every host can be reached.
  when: ansible_play_hosts | length < ansible_play_hosts_all | length
  run_once: true  # noqa: run-once[task]
