---
- name: Pause before the node
  ansible.builtin.include_tasks: pause.yml
  vars:
    _refit_prompt: "{{ 'update' if upgrade_node_confirm | default(false) | bool else '' }}"
    _refit_seconds: "{{ upgrade_node_pause_seconds | default(0) | int }}"
  when: _refit_prompt | length > 0 or _refit_seconds | int > 0

- name: Run the hooks before the drain
  ansible.builtin.include_tasks: "{{ _refit_hook }}"
  loop: "{{ _refit_work.hooks.before_drain | default([]) }}"
  loop_control:
    loop_var: _refit_hook

- name: Cordon and drain {{ _refit_subject }}
  kuberefit.kubeadm.node_drain:
    name: "{{ _refit_info.node.name }}"
    run_id: "{{ refit_run_id }}"
    state: "{{ 'drained' if 'drain' in _refit_work.actions else 'cordoned' }}"
    always_cordon: "{{ upgrade_node_always_cordon | default(omit) }}"
    grace_period: "{{ drain_grace_period | default(omit) }}"
    timeout: "{{ drain_timeout | default(omit) }}"
    pod_selector: "{{ drain_pod_selector | default(omit) }}"
    retries: "{{ drain_retries | default(omit) }}"
    retry_delay: "{{ drain_retry_delay_seconds | default(omit) }}"
    fallback: "{{ drain_fallback_enabled | default(omit) }}"
    fallback_grace_period: "{{ drain_fallback_grace_period | default(omit) }}"
    fallback_timeout: "{{ drain_fallback_timeout | default(omit) }}"
    fallback_retries: "{{ drain_fallback_retries | default(omit) }}"
    fallback_retry_delay: "{{ drain_fallback_retry_delay_seconds | default(omit) }}"
    uncordon_after_failure: "{{ upgrade_node_uncordon_after_drain_failure | default(omit) }}"
    fail_if_blocked: "{{ upgrade_node_fail_if_drain_fails | default(omit) }}"
  delegate_to: "{{ _refit_api_host }}"
  when: "'drain' in _refit_work.actions or 'cordon' in _refit_work.actions"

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

- name: Update {{ _refit_subject ~ ('' if _refit_in_window else ' - ' ~ _refit_work.titles.kubelets | default('nothing left to do')) }}
  kuberefit.kubeadm.kubelet_upgrade:
    settings: "{{ _refit_variables.settings }}"
    overlay: "{{ _refit_variables.overlay }}"
    unresolved: "{{ _refit_variables.unresolved }}"
    peers: "{{ _refit_peers }}"
    version: "{{ _refit_version }}"

- name: Pause after the node
  ansible.builtin.include_tasks: pause.yml
  vars:
    _refit_prompt: "{{ 'release' if upgrade_node_post_upgrade_confirm | default(false) | bool else '' }}"
    _refit_seconds: "{{ upgrade_node_post_upgrade_pause_seconds | default(0) | int }}"
  when: _refit_prompt | length > 0 or _refit_seconds | int > 0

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
