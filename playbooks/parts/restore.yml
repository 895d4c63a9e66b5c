---
- name: Find the cluster's hosts
  import_playbook: groups.yml

- name: Restore the backup
  hosts: "{{ ['kube_control_plane', 'k8s_cluster'] + ['etcd'][:groups.etcd | default([]) | length] }}"
  strategy: linear
  gather_facts: false
  become: true
  # No host may get ahead of the others. After a failure the tasks are skipped, and the last one reports it.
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

    - name: Confirm
      ansible.builtin.pause:
        prompt: Type the name of the backup to go back to it
      when: _refit_restore.asks | default(false)
      register: _refit_typed

    - name: Fetch the backup
      kuberefit.kubeadm.etcd_restore:
        phase: export
        typed: "{{ _refit_typed.user_input | default('') }}"

    - name: Verify and unpack the snapshot, and fetch what else is needed
      kuberefit.kubeadm.etcd_restore:
        phase: unpack

    - name: Stop the control plane
      kuberefit.kubeadm.etcd_restore:
        phase: stop

    - name: Stop etcd and exchange its data
      kuberefit.kubeadm.etcd_restore:
        phase: exchange

    - name: Put the earlier binaries and files back
      kuberefit.kubeadm.etcd_restore:
        phase: put-back
      when: _refit_rolls_back

    - name: Start etcd
      kuberefit.kubeadm.etcd_restore:
        phase: start-etcd

    - name: Start the control plane
      kuberefit.kubeadm.etcd_restore:
        phase: start

    - name: Record the restore in the cluster's history
      kuberefit.kubeadm.etcd_restore:
        phase: record
      run_once: true  # noqa: run-once[task]

    - name: Restart the kubelet, so that it drops what it has cached
      kuberefit.kubeadm.etcd_restore:
        phase: kubelet

    - name: Report
      kuberefit.kubeadm.etcd_restore:
        phase: report
      run_once: true  # noqa: run-once[task]
