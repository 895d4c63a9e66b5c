---
- name: Verify the hop
  hosts: kube_control_plane
  gather_facts: false
  tasks:
    - name: Ask the cluster and the host
      ansible.builtin.command: "{{ item }}"
      loop:
        - kubectl get --raw /version
        - kubectl --namespace kube-system get configmap kubeadm-config --output yaml
        - kubectl --namespace kube-system get daemonsets --output name
        - pgrep --list-full --exact kube-apiserver
        - ps -C kube-scheduler eww
      changed_when: false
      register: cluster

    - name: Expect the version, the flag and the patch, and no kube-proxy
      ansible.builtin.assert:
        that:
          - (cluster.results[0].stdout | from_json).gitVersion == 'v' ~ kube_version
          - kube_version in cluster.results[1].stdout and event_ttl_duration in cluster.results[1].stdout
          - ('v1beta4' in cluster.results[1].stdout) == (kube_version is version('1.31.0', '>='))
          - cluster.results[2].stdout == ''
          - ('--event-ttl=' ~ event_ttl_duration) in cluster.results[3].stdout
          - ('HOP=' ~ kube_version) in cluster.results[4].stdout
