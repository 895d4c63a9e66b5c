---
- name: Use the modules without the collection
  hosts: all
  gather_facts: false
  tasks:
    - name: Run one module
      kube_vip_kubeconfig:
        first_control_plane: "yes"
        kube_config_dir: "{{ work }}"
        kubelet_config: "{{ work }}/absent"

    - name: Run another, with a misspelt option
      node_taint:
        name: w1
        taint: a:NoSchedule
        kubeconfig: "{{ work }}/absent"
      register: misspelt
      ignore_errors: true

    - name: Check the answers
      ansible.builtin.assert:
        that:
          - ansible_facts.kube_vip_admin_conf == 'super-admin.conf'
          - misspelt is failed
          - "'did you mean taints?' in misspelt.msg"
