---
- name: Observe the host
  kuberefit.kubeadm.node_info:
    bin_dir: "{{ bin_dir | default(omit) }}"
  ignore_unreachable: true
  any_errors_fatal: false
  register: _refit_info

- name: Require that none failed, and that one can be reached
  ansible.builtin.fail:
    msg: Not every host could be observed, so nothing was changed. The task above says why.
  when: >-
    ansible_play_hosts_all | map('extract', hostvars, '_refit_info') | select('failed') | reject('unreachable') | list | length > 0
    or ansible_play_hosts | map('extract', hostvars, '_refit_info') | reject('unreachable') | list | length == 0
  run_once: true  # noqa: run-once[task]

# The plan refuses these along with everything else that it finds.
- name: Go on without the hosts that cannot be reached
  ansible.builtin.include_tasks: leave.yml
  when: _refit_info is unreachable

- name: Gather the facts that variables refer to
  ansible.builtin.setup:
    gather_subset: "{{ _refit_variables.facts }}"
  when: _refit_variables.facts | length > 0

- name: Gather those of other hosts too
  ansible.builtin.setup:
    gather_subset: ["!all", network]
  loop: "{{ _refit_variables.facts_of }}"
  delegate_to: "{{ item }}"
  delegate_facts: true
  ignore_unreachable: true
  run_once: true  # noqa: run-once[task]

- name: Renew expired certificates, and start what an interrupted run left out of service
  kuberefit.kubeadm.node_recover:
    settings: "{{ _refit_variables.settings }}"
  when: (_refit_info.node.parked + _refit_info.node.expired) | length > 0

- name: Compare the host with its variables
  kuberefit.kubeadm.node_compare:
    inventory_name: "{{ inventory_hostname }}"
    fetch_components: "{{ inventory_hostname == _refit_api_host }}"
    groups: "{{ group_names }}"
    linear_hook: "{{ _refit_variables.linear_hook }}"
    unread: "{{ _refit_variables.unread }}"
    leftovers: "{{ _refit_variables.leftovers }}"
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"
  register: _refit_compared

- name: Plan for the cluster
  kuberefit.kubeadm.upgrade_plan:
    settings: "{{ _refit_variables.settings }}"
    # In the inventory's order, which a derived group does not have.
    observations: "{{ groups.all | select('in', ansible_play_hosts) | map('extract', hostvars, ['_refit_compared', 'observation']) | list }}"
    unreachable: "{{ _refit_lost }}"
    limited: "{{ ansible_limit is defined or _refit_verifying | default(false) }}"
    forks: "{{ ansible_forks }}"
    verify: "{{ hostvars.localhost._refit_planned if _refit_verifying | default(false) else omit }}"
  delegate_to: "{{ _refit_api_host }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_plan

- name: Summary
  ansible.builtin.debug:
    msg: "{{ _refit_plan.summary }}"
  when: not (ansible_diff_mode and _refit_plan.changed)
  run_once: true  # noqa: run-once[task]
