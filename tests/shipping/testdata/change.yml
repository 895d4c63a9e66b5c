---
- name: Change a file
  hosts: all
  gather_facts: false
  tasks:
    - name: Point the manifest elsewhere, in the background
      kuberefit.kubeadm.kube_vip_kubeconfig:
        kube_config_dir: "{{ work }}"
        kubelet_config: "{{ work }}/absent"
        manifest: "{{ work }}/host/kube-vip.yml"
      async: 120
      poll: 1
