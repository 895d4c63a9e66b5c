---
- name: Show the fault
  hosts: kube_control_plane
  gather_facts: false
  tasks:
    - name: Change the range in kubeadm's file
      ansible.builtin.replace:
        path: /etc/kubernetes/kubeadm-config.yaml
        regexp: 30000-32767
        replace: "{{ kube_apiserver_node_port_range }}"

    - name: Give the file to kubeadm, which succeeds
      ansible.builtin.command: kubeadm upgrade apply v{{ kube_version }} --yes --config /etc/kubernetes/kubeadm-config.yaml --ignore-preflight-errors all
      changed_when: true

    - name: Find the old range in the ConfigMap and in the process
      ansible.builtin.command: "{{ item }}"
      loop:
        - kubectl --namespace kube-system get configmap kubeadm-config --output yaml
        - pgrep --list-full --exact kube-apiserver
      changed_when: false
      register: place
      failed_when: "'30000-32767' not in place.stdout"
