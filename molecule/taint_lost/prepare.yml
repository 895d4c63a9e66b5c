---
- name: Show the fault
  hosts: kube_control_plane[0]
  gather_facts: false
  tasks:
    - name: Start from an old cluster's taints
      ansible.builtin.import_tasks: ../shared/tasks/legacy_taint.yml

    - name: Install the new version's files
      ansible.builtin.import_tasks: ../shared/tasks/install.yml

    - name: Upgrade the first node with kubeadm alone
      ansible.builtin.command: kubeadm upgrade apply v{{ kube_version }} --yes --etcd-upgrade=false --ignore-preflight-errors all
      changed_when: true

    - name: Find every control-plane node without its taint
      ansible.builtin.command: kubectl get nodes --output 'jsonpath={..taints}'
      changed_when: false
      register: taints
      failed_when: taints.rc != 0 or 'node-role' in taints.stdout
