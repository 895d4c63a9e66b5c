---
# What --list-tasks and --list-tags show in place of the plays that a plan fills. A test holds the tags to the planner's.
- name: Carry out the steps that the plan has; --check shows which those are
  hosts: "{{ ['k8s_cluster', 'kube_control_plane', 'kube_node', 'etcd'] | select('in', groups) | list or 'all' }}"
  gather_facts: false
  tasks:
    - name: Fetch and verify the binaries, packages and images; the tags below fetch what they need too
      ansible.builtin.meta: noop
      tags: [download]
    - name: Back up etcd and the hosts' files before a version changes
      ansible.builtin.meta: noop
      tags: [always]
    - name: Update the nodes' labels
      ansible.builtin.meta: noop
      tags: [node-label]
    - name: Update the nodes' taints
      ansible.builtin.meta: noop
      tags: [node-taint]
    - name: Update etcd where it is a host service, one member at a time
      ansible.builtin.meta: noop
      tags: [etcd]
    - name: Update the control-plane components, one node at a time
      ansible.builtin.meta: noop
      tags: [control-plane, master]
    - name: Update kube-proxy and cluster DNS
      ansible.builtin.meta: noop
      tags: [kube-proxy, control-plane, master]
    - name: Cordon and drain each node that needs it; --skip-tags pre-upgrade leaves this out
      ansible.builtin.meta: noop
      tags: [always, pre-upgrade]
    - name: Update the container runtime
      ansible.builtin.meta: noop
      tags: [container-engine]
    - name: Update the kubelet, kubeadm, kubectl and the local load balancer
      ansible.builtin.meta: noop
      tags: [node, kubelet]
    - name: Upgrade the OS packages, and reboot
      ansible.builtin.meta: noop
      tags: [system-upgrade]
    - name: Compare the hosts with their variables again, and check the cluster's health
      ansible.builtin.meta: noop
      tags: [always]
