---
- name: Show the fault
  hosts: kube_control_plane
  gather_facts: false
  vars:
    programs: [kubeadm, kubelet, kubectl]
  tasks:
    - name: Install the new version's files
      ansible.builtin.import_tasks: ../shared/tasks/install.yml

    - name: Restart the kubelet
      ansible.builtin.systemd:
        name: kubelet
        state: restarted

    - name: Wait until the node reports the new version
      ansible.builtin.command: kubectl get node {{ inventory_hostname }} --no-headers
      changed_when: false
      register: node
      until: kube_version in node.stdout
      retries: 60

    - name: Find the API server at the old one
      ansible.builtin.command: kubectl get --raw /version
      changed_when: false
      register: server
      until: server.rc == 0
      retries: 60
      failed_when: server.rc != 0 or kube_version in server.stdout
