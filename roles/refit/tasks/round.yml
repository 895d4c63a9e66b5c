---
# A host that fails stays in the run. No later round starts, and the last play reports and fails.
- name: Carry out the round
  block:
    - name: Load the host's tasks
      ansible.builtin.include_tasks: "{{ lookup('kuberefit.kubeadm.run', 'tasks') }}"
  rescue:
    - name: Count the failure
      kuberefit.kubeadm.node_visit:
      delegate_to: "{{ _refit_api_hosts[0] }}"
