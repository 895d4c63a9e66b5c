---
- name: Finish the first node, and list a new one before it
  hosts: cp1
  gather_facts: false
  tasks:
    - name: Run the remaining phases
      ansible.builtin.command: kubeadm init phase {{ item }} --config {{ kubeadm_config }}
      loop: [upload-config all, mark-control-plane, bootstrap-token, upload-certs --upload-certs]
      changed_when: true
      register: phases

    - name: Invite another
      ansible.builtin.command: >-
        kubeadm token create --kubeconfig /etc/kubernetes/admin.conf --print-join-command --certificate-key {{ phases.results[-1].stdout_lines[-1] }}
      changed_when: true
      register: invitation

    - name: Reorder
      ansible.builtin.import_tasks: tasks/reorder.yml
      vars:
        listed: [cp2, cp1]

- name: Join the node that is listed first
  hosts: cp2
  gather_facts: false
  vars:
    kubeconfig: "{{ kube_vip_admin_conf }}"
  tasks:
    - name: Choose before the join, which writes no super-admin.conf
      ansible.builtin.import_tasks: tasks/expect_admin.yml

    - name: Join
      ansible.builtin.command: "{{ hostvars.cp1.invitation.stdout }} --ignore-preflight-errors all"
      changed_when: true

    - name: Choose after it
      ansible.builtin.import_tasks: tasks/expect_admin.yml

    - name: Use the choice
      ansible.builtin.import_tasks: tasks/take_lease.yml

    - name: Remove the node that ran init
      ansible.builtin.command: kubeadm reset --force --cert-dir /etc/kubernetes/ssl
      delegate_to: cp1
      changed_when: true

    - name: Take it out of the inventory
      ansible.builtin.import_tasks: tasks/reorder.yml
      vars:
        listed: [cp2]

    - name: Choose without it
      ansible.builtin.import_tasks: tasks/expect_admin.yml

    - name: Use the choice again
      ansible.builtin.import_tasks: tasks/take_lease.yml
