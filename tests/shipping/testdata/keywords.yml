---
- name: Use a module with each task keyword
  hosts: all
  gather_facts: false
  collections: [kuberefit.kubeadm]
  module_defaults:
    kuberefit.kubeadm.kube_vip_kubeconfig:
      kube_config_dir: "{{ work }}"
      kubelet_config: "{{ work }}/absent"
  tasks:
    - name: Delegate once, to a host with an empty cache
      kuberefit.kubeadm.kube_vip_kubeconfig:
      delegate_to: two
      run_once: true
      register: delegated

    - name: See whose cache was filled
      ansible.builtin.assert:
        that:
          - delegated.admin_conf == 'admin.conf'
          - (work ~ '/host/cache-two') is directory
          - (work ~ '/host/cache-one') is not exists

    - name: Start in the background, on a host with an empty cache and on one without
      kuberefit.kubeadm.kube_vip_kubeconfig:
      async: 120
      poll: 0
      register: job

    - name: Loop under the short name
      kube_vip_kubeconfig:
        first_control_plane: "{{ item }}"
        joining: "{{ omit }}"
      loop: ["yes", false]
      environment:
        UNRELATED: setting
      register: looped

    - name: Hide a result that has a warning
      kuberefit.kubeadm.kube_vip_kubeconfig:
        kube_config_dir: "{{ work }}/hidden-by-no-log"
        kubelet_config: "{{ work }}/ansible.cfg"
      no_log: true

    - name: Fail
      kuberefit.kubeadm.kube_vip_kubeconfig:
        version: 1.30
      register: refused
      ignore_errors: true

    - name: Collect the background job
      ansible.builtin.async_status:
        jid: "{{ job.ansible_job_id }}"
      register: collected
      until: collected is finished
      retries: 60
      delay: 1

    - name: Check the answers
      ansible.builtin.assert:
        that:
          - collected.admin_conf == 'admin.conf'
          - collected is not changed
          - looped.results | map(attribute='admin_conf') | list == ['super-admin.conf', 'admin.conf']
          - refused is failed
          - "'must be a quoted string' in refused.msg"
