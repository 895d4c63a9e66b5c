---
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
  vars:
    ansible_control_path: "{{ _refit_api_control_path }}"
  when: "'drain' in _refit_work.actions or 'cordon' in _refit_work.actions"
