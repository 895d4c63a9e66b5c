---
- name: Find the cluster's hosts
  import_playbook: parts/groups.yml

- name: Plan
  hosts: "{{ ['k8s_cluster', 'kube_control_plane', 'kube_node', 'etcd'] | select('in', groups) | list or 'all' }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: false
  # The planner applies --tags and --skip-tags, so that the plan shows their effect and skew is still checked.
  tags: [always]
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: plan

# ansible-lint logs that it cannot follow this import, and checks those files by themselves.
- name: Carry out the plan
  import_playbook: "{{ lookup('kuberefit.kubeadm.run', 'plays') }}"

- name: Finish
  hosts: "{{ lookup('kuberefit.kubeadm.run', 'finish') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: false
  tags: [always]
  tasks:
    - name: Finish
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: finish
