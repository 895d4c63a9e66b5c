---
- name: Choose as a fork would
  hosts: kube_control_plane
  gather_facts: false
  roles:
    - kuberefit.kubeadm.kube_vip_kubeconfig
  post_tasks:
    - name: Write the choice, as the manifest's template would
      ansible.builtin.copy:
        content: "{{ kube_vip_admin_conf }}"
        dest: /root/choice
        mode: "0600"
