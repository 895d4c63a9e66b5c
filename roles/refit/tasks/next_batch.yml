---
# Ansible starts the next batch after a host has become unreachable, whatever the play says.
- name: Stop after a host that was lost
  ansible.builtin.fail:
    msg: >-
      The run did not finish on {{ ansible_play_hosts_all | difference(ansible_play_hosts) | join(', ') }}, so it stops here.
      Run again once every host can be reached.
  when: ansible_play_hosts | length < ansible_play_hosts_all | length
  run_once: true  # noqa: run-once[task]
