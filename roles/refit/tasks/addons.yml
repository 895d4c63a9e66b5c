---
- name: Pause before the change
  ansible.builtin.import_tasks: pause_before.yml
  vars:
    _refit_next: roll the addons on every node

- name: Roll the addons - {{ _refit_work.titles.addons }}
  kuberefit.kubeadm.addons_update:
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"
