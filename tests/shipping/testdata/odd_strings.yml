---
- name: Send a string through a module and back
  hosts: all
  gather_facts: false
  module_defaults:
    kuberefit.kubeadm.kube_vip_kubeconfig:
      kube_config_dir: "{{ odd }}"
      kubelet_config: "{{ work }}/absent"
  tasks:
    - name: Run directly
      kuberefit.kubeadm.kube_vip_kubeconfig:
      register: direct

    - name: Run in the background
      kuberefit.kubeadm.kube_vip_kubeconfig:
      async: 120
      poll: 1
      register: background

    - name: Pass the answers through further templates
      ansible.builtin.set_fact:
        paths: ["{{ direct.path }}", "{{ background.path }}"]

    - name: Save them
      ansible.builtin.copy:
        content: "{{ paths | to_json }}"
        dest: "{{ work }}/paths.json"
        mode: "0600"
