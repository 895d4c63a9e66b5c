---
- name: Choose on machines where kubeadm has not run
  hosts: kube_control_plane
  gather_facts: false
  pre_tasks:
    - name: Take the cluster apart
      ansible.builtin.command: kubeadm reset --force --cert-dir /etc/kubernetes/ssl --skip-phases remove-etcd-member
      changed_when: true

    - name: Remove etcd's data
      ansible.builtin.file:
        path: /var/lib/etcd/member
        state: absent
  roles:
    - kuberefit.kubeadm.kube_vip_kubeconfig
  post_tasks:
    - name: Expect super-admin.conf on the first node alone
      ansible.builtin.assert:
        that: kube_vip_admin_conf == ('super-admin.conf' if inventory_hostname == 'cp1' else 'admin.conf')

- name: Show the fault
  hosts: cp1
  gather_facts: false
  tasks:
    - name: Run kubeadm up to where it would wait for kube-vip's address
      ansible.builtin.command: >-
        kubeadm init --config {{ kubeadm_config }} --ignore-preflight-errors all
        --skip-phases upload-config,upload-certs,mark-control-plane,bootstrap-token,kubelet-finalize,addon,show-join-command
      changed_when: true

    - name: See admin.conf refused
      ansible.builtin.import_tasks: tasks/take_lease.yml
      vars:
        kubeconfig: admin.conf
        forbidden: true
