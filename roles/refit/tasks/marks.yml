---
- name: Ask the operator
  ansible.builtin.include_tasks: prompt.yml
  vars:
    _refit_prompt: label and taint {{ hostvars.localhost._refit_hosts.confirm_marks | join(', ') }}
  when: hostvars.localhost._refit_hosts.confirm_marks | length > 0

- name: Label and taint the nodes
  kuberefit.kubeadm.node_marks:
    nodes: "{{ hostvars.localhost._refit_hosts.marks }}"
    settings: "{{ _refit_variables.settings }}"
    peers: "{{ _refit_peers }}"
  delegate_to: "{{ _refit_api_host }}"
