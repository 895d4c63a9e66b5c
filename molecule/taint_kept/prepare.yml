---
- name: Prepare
  hosts: kube_control_plane
  gather_facts: false
  tasks:
    - name: Start from an old cluster's taints
      ansible.builtin.import_tasks: ../shared/tasks/legacy_taint.yml

    - name: Install the new version's files
      ansible.builtin.import_tasks: ../shared/tasks/install.yml

    # Each node asks its own API server, so one of them is always watching.
    - name: Log every state of the control-plane nodes
      ansible.builtin.command:
        argv:
          - systemd-run
          - --property=Restart=always
          - --property=StartLimitIntervalSec=0
          - --property=RestartSec=1
          - --property=StandardOutput=append:/run/taints.log
          - --property=StandardError=null
          - /usr/local/bin/kubectl
          - --kubeconfig=/etc/kubernetes/admin.conf
          - get
          - nodes
          - --watch
          - --no-headers
          - --selector=node-role.kubernetes.io/control-plane
          - --output=custom-columns=TAINTS:.spec.taints[*].key
      changed_when: true
