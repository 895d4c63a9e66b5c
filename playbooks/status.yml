---
- name: Find the cluster's hosts
  import_playbook: parts/groups.yml

# In check mode not even the modules' binary is left on a host.
- name: Read the hosts
  hosts: &hosts "{{ ['kube_control_plane', 'k8s_cluster'] + ['etcd'][:groups.etcd | default([]) | length] }}"
  strategy: linear
  gather_facts: false
  become: true
  check_mode: true
  any_errors_fatal: false
  tasks:
    - name: Read the host's versions, certificates and settings
      kuberefit.kubeadm.cluster_status:
        part: host
      register: _refit_status

- name: Read the hosts whose variables refer to facts
  # With --syntax-check and --list-tasks there are no hostvars.
  hosts: >-
    {{ (groups.all | map('extract', hostvars) | selectattr('_refit_status.lacks', 'defined') | map(attribute='inventory_hostname') | list
        if hostvars is defined else []) or '!all' }}
  strategy: linear
  gather_facts: false
  become: true
  check_mode: true
  any_errors_fatal: false
  # A variable whose facts are missing is named in the report.
  ignore_errors: true
  ignore_unreachable: true
  tasks:
    - name: Gather the host's facts
      ansible.builtin.setup:
        gather_subset: "{{ _refit_status.lacks.facts }}"
      when: _refit_status.lacks.facts | length > 0

    - name: Gather those of other hosts too
      ansible.builtin.setup:
        gather_subset: ["!all", network]
      loop: "{{ _refit_status.lacks.facts_of }}"
      delegate_to: "{{ item }}"
      delegate_facts: true
      run_once: true  # noqa: run-once[task]

    - name: Read the host's versions, certificates and settings
      kuberefit.kubeadm.cluster_status:
        part: host
        has_facts: true
      register: _refit_status

- name: Report
  hosts: *hosts
  strategy: linear
  gather_facts: false
  become: true
  check_mode: true
  tasks:
    - name: Read the cluster, and report
      kuberefit.kubeadm.cluster_status:
        part: report
      delegate_to: "{{ (ansible_play_hosts | map('extract', hostvars) | min(attribute='_refit_status.rank')).inventory_hostname }}"
      run_once: true  # noqa: run-once[task]
