---
- name: Pause before the change
  ansible.builtin.import_tasks: pause_before.yml
  vars:
    _refit_next: update {{ inventory_hostname }}

- name: Run the hooks before the drain
  ansible.builtin.include_tasks: "{{ _refit_hook }}"
  loop: "{{ _refit_work.hooks.before_drain | default([]) }}"
  loop_control:
    loop_var: _refit_hook

- name: Drain
  ansible.builtin.import_tasks: drain.yml

- name: Run the hooks on the drained node
  ansible.builtin.include_tasks: "{{ _refit_hook }}"
  loop: "{{ _refit_work.hooks.while_drained | default([]) }}"
  loop_control:
    loop_var: _refit_hook

- name: Renew the cluster's lock
  kuberefit.kubeadm.cluster_lock:
    state: held
    settings: "{{ _refit_variables.settings }}"
    peers: "{{ _refit_peers }}"
  delegate_to: "{{ _refit_api_host }}"
  when:
    - not _refit_info.node.api_endpoint
    - "'while_drained' in _refit_work.hooks or not (_refit_in_window or 'uncordon' in _refit_work.actions)"

- name: Update
  ansible.builtin.import_tasks: kubelet_update.yml

- name: Pause after the change
  ansible.builtin.import_tasks: pause_after.yml
  vars:
    _refit_next: release {{ inventory_hostname }}

- name: Run the hooks before the uncordon
  ansible.builtin.include_tasks: "{{ _refit_hook }}"
  loop: "{{ _refit_work.hooks.before_uncordon | default([]) }}"
  loop_control:
    loop_var: _refit_hook

- name: Uncordon {{ _refit_subject }}
  kuberefit.kubeadm.node_drain:
    name: "{{ _refit_info.node.name }}"
    run_id: "{{ refit_run_id }}"
    state: released
    timeout: "{{ refit_timeout | default(omit) }}"
  delegate_to: "{{ _refit_api_host }}"
  when: "'uncordon' in _refit_work.actions"

- name: Run the hooks after the uncordon
  ansible.builtin.include_tasks: "{{ _refit_hook }}"
  loop: "{{ _refit_work.hooks.after_uncordon | default([]) }}"
  loop_control:
    loop_var: _refit_hook
