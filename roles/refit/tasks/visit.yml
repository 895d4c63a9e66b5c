---
- name: "{{ _refit_calls.name }}"
  kuberefit.kubeadm.node_visit:
    call: "{{ _refit_call.index }}"
  loop: "{{ _refit_calls.due }}"
  loop_control:
    loop_var: _refit_call
    label: "{{ _refit_call.label }}"
  delegate_to: "{{ _refit_call.host }}"

- name: Go on after prompts and hooks
  ansible.builtin.include_tasks: hooks.yml
  when: _refit_between | length > 0
