---
- name: Find the cluster's hosts
  # An inventory that cannot be read would otherwise match no host, and succeed.
  hosts: "{{ 'all' if groups.all else 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Group the hosts
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: groups

- name: Plan
  hosts: k8s_cluster
  gather_facts: false
  become: true
  any_errors_fatal: true
  # The planner applies --tags and --skip-tags, so that the plan shows their effect and skew is still checked.
  tags: [always]
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: plan

# From here on the plan names the hosts and their order. It names none in check mode, and "!all" matches none.
# any_errors_fatal alone would go on to the next play after a host that has become unreachable.
- name: Stage programs and images
  hosts: "{{ hostvars.localhost._refit_hosts.stage | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Stage
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: stage

- name: Protect
  hosts: "{{ hostvars.localhost._refit_hosts.protect | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Protect
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: protect

- name: Update labels and taints
  hosts: "{{ hostvars.localhost._refit_lock_host if hostvars.localhost._refit_hosts.marks | default({}) | length > 0 else '!all' }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Update labels and taints
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: marks

- name: Update the control plane
  hosts: "{{ hostvars.localhost._refit_hosts.control_plane | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Update the node
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: control_plane

- name: Update the addons
  hosts: "{{ hostvars.localhost._refit_hosts.addons | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Update the addons
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: addons

- name: Update the control plane's kubelets
  hosts: "{{ hostvars.localhost._refit_hosts.control_plane_kubelets | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Upgrade the kubelet
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: lockstep

- name: Run hooks before the workers
  hosts: "{{ hostvars.localhost._refit_hosts.before_workers | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Run the hooks
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: before_workers

# Ansible keeps as many hosts under way as it has forks, and each waits for its turn. This strategy stops at no failure: the next play does.
- name: Update the workers' kubelets
  hosts: "{{ hostvars.localhost._refit_hosts.worker_kubelets | default('!all', true) }}"
  strategy: host_pinned
  gather_facts: false
  become: true
  any_errors_fatal: false
  tags: [always]
  tasks:
    - name: Take turns
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: window

- name: Close the workers' window
  hosts: "{{ hostvars.localhost._refit_hosts.worker_kubelets | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Close the window
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: close

- name: Update the workers' kubelets, with prompts
  hosts: "{{ hostvars.localhost._refit_hosts.lockstep_kubelets | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Upgrade the kubelet
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: lockstep

- name: Verify
  hosts: "{{ hostvars.localhost._refit_hosts.verify | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Verify
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: verify

- name: Release the lock
  hosts: "{{ hostvars.localhost._refit_lock_host | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  tags: [always]
  tasks:
    - name: Release the lock
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: release
