---
- name: "{{ _refit_play.title }}"
  hosts: "{{ _refit_play.hosts }}"
  serial: "{{ 1 if _refit_play.pace == 'one-at-a-time' else 0 }}"
  # With host_pinned Ansible keeps as many hosts under way as it has forks, and each waits for room in the window.
  strategy: "{{ 'host_pinned' if _refit_play.pace == 'window' else 'linear' }}"
  gather_facts: false
  become: true
  any_errors_fatal: false
  tags: [always]
  vars:
    _refit_play: "{{ lookup('kuberefit.kubeadm.run', 'round') }}"
  tasks:
    - name: Carry out the round
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: round
