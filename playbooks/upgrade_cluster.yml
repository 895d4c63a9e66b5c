---
- name: Find the cluster's hosts
  import_playbook: parts/groups.yml

- name: Plan
  hosts: "{{ ['k8s_cluster', 'etcd'] if groups.etcd | default([]) else 'k8s_cluster' }}"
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

# Ansible cannot loop over plays, so there is one for each round that a run can have. The plan gives each its hosts, order and pace.
- {name: Round 0, import_playbook: parts/round.yml, vars: {_refit_round: 0}}
- {name: Round 1, import_playbook: parts/round.yml, vars: {_refit_round: 1}}
- {name: Round 2, import_playbook: parts/round.yml, vars: {_refit_round: 2}}
- {name: Round 3, import_playbook: parts/round.yml, vars: {_refit_round: 3}}
- {name: Round 4, import_playbook: parts/round.yml, vars: {_refit_round: 4}}
- {name: Round 5, import_playbook: parts/round.yml, vars: {_refit_round: 5}}
- {name: Round 6, import_playbook: parts/round.yml, vars: {_refit_round: 6}}
- {name: Round 7, import_playbook: parts/round.yml, vars: {_refit_round: 7}}
- {name: Round 8, import_playbook: parts/round.yml, vars: {_refit_round: 8}}
- {name: Round 9, import_playbook: parts/round.yml, vars: {_refit_round: 9}}
- {name: Round 10, import_playbook: parts/round.yml, vars: {_refit_round: 10}}
- {name: Round 11, import_playbook: parts/round.yml, vars: {_refit_round: 11}}
- {name: Round 12, import_playbook: parts/round.yml, vars: {_refit_round: 12}}
- {name: Round 13, import_playbook: parts/round.yml, vars: {_refit_round: 13}}
- {name: Round 14, import_playbook: parts/round.yml, vars: {_refit_round: 14}}
- {name: Round 15, import_playbook: parts/round.yml, vars: {_refit_round: 15}}
- {name: Round 16, import_playbook: parts/round.yml, vars: {_refit_round: 16}}
- {name: Round 17, import_playbook: parts/round.yml, vars: {_refit_round: 17}}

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
