---
- name: Observe again, and expect an empty plan
  ansible.builtin.import_tasks: observe.yml
  vars:
    _refit_verifying: true

- name: Forget the variables that were deleted
  ansible.builtin.import_tasks: accept.yml

- name: Remove old backups
  kuberefit.kubeadm.node_prune:
    settings: "{{ _refit_variables.settings }}"
  when: inventory_hostname in hostvars.localhost._refit_hosts.prune
