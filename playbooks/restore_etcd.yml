---
- name: Find the cluster's hosts
  hosts: "{{ 'all' if groups.all else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Group the hosts
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: groups

- name: Restore etcd
  hosts: "{{ ['kube_control_plane', 'etcd'] if groups.etcd | default([]) else 'kube_control_plane' }}"
  strategy: linear
  gather_facts: false
  become: true
  # No host may get ahead of the others.
  any_errors_fatal: true
  tasks:
    - name: Find the members and the backups
      kuberefit.kubeadm.etcd_restore:
        phase: observe

    - name: Plan
      kuberefit.kubeadm.etcd_restore:
        phase: plan
      run_once: true  # noqa: run-once[task]
      register: _refit_restore

    - name: Summary
      ansible.builtin.debug:
        msg: "{{ _refit_restore.summary }}"
      run_once: true  # noqa: run-once[task]

    - name: Fetch the snapshot
      kuberefit.kubeadm.etcd_restore:
        phase: export

    - name: Verify the snapshot and unpack it
      kuberefit.kubeadm.etcd_restore:
        phase: unpack

    - name: Stop the control plane
      kuberefit.kubeadm.etcd_restore:
        phase: stop

    - name: Stop etcd and exchange its data
      kuberefit.kubeadm.etcd_restore:
        phase: exchange

    - name: Start etcd
      kuberefit.kubeadm.etcd_restore:
        phase: start-etcd

    - name: Start the control plane
      kuberefit.kubeadm.etcd_restore:
        phase: start

- name: Have the kubelets drop what they have cached
  hosts: k8s_cluster
  gather_facts: false
  become: true
  tasks:
    - name: Restart the kubelet
      kuberefit.kubeadm.etcd_restore:
        phase: kubelet
