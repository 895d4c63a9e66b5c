---
- name: Verify the upgrade with the cluster's own tools
  hosts: kube_control_plane
  gather_facts: false
  environment:
    KUBECONFIG: /etc/kubernetes/admin.conf
  vars:
    flag: --service-node-port-range={{ kube_apiserver_node_port_range }}
    nodes: "{{ (cluster.results[0].stdout | from_json)['items'] }}"
  tasks:
    - name: Ask the cluster and the host
      ansible.builtin.command: "{{ item }}"
      loop:
        - kubectl get nodes --output json
        - kubectl --namespace kube-system get configmap kubeadm-config --output yaml
        - kubectl --namespace kube-system get daemonset kube-proxy --output wide
        - kubectl get --raw /version
        - pgrep --list-full --exact kube-apiserver
        - cat /etc/kubernetes/manifests/kube-apiserver.yaml
        - cat /etc/kubernetes/kubeadm-config.yaml
      changed_when: false
      register: cluster

    - name: Expect the version and the flag everywhere
      ansible.builtin.assert:
        that:
          - nodes | length == groups.all | length
          - nodes | map(attribute='status.nodeInfo.kubeletVersion') | unique == ['v' ~ kube_version]
          - nodes | selectattr('spec.unschedulable', 'defined') | list == []
          - kube_version in cluster.results[1].stdout and kube_apiserver_node_port_range in cluster.results[1].stdout
          - kube_version in cluster.results[2].stdout
          - (cluster.results[3].stdout | from_json).gitVersion == 'v' ~ kube_version
          - flag in cluster.results[4].stdout
          - flag in cluster.results[5].stdout
          - kube_version in cluster.results[6].stdout and kube_apiserver_node_port_range in cluster.results[6].stdout
