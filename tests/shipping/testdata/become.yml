---
- name: Run a module as another user
  hosts: all
  gather_facts: false
  become: true
  become_user: nobody
  become_method: ansible.builtin.su
  become_flags: -s /bin/sh
  module_defaults:
    kuberefit.kubeadm.kube_vip_kubeconfig:
      kube_config_dir: "{{ work }}"
      kubelet_config: "{{ work }}/absent"
  tasks:
    - name: Use the default cache, in the user's home
      environment:
        HOME: "{{ work }}/shared"
      block:
        - name: Forget the inventory's cache directory
          ansible.builtin.set_fact:
            refit_module_cache_dir: ""

        - name: Run in check mode
          kuberefit.kubeadm.kube_vip_kubeconfig:
          check_mode: true
          register: checked

        - name: Look at a file that only root can reach
          kuberefit.kubeadm.kube_vip_kubeconfig:
            kubelet_config: "{{ work }}/private/config.yaml"
          register: denied
          ignore_errors: true

    - name: Check the answers
      ansible.builtin.assert:
        that:
          - checked.admin_conf == 'admin.conf'
          - "'permission denied' in denied.msg"
          - (work ~ '/shared/.cache/kuberefit/modules') is directory
