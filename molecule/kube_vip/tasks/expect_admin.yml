---
- name: Choose
  ansible.builtin.import_role:
    name: kuberefit.kubeadm.kube_vip_kubeconfig

- name: Expect admin.conf on the node that is listed first
  ansible.builtin.assert:
    that:
      - groups.kube_control_plane[0] == inventory_hostname
      - kube_vip_admin_conf == 'admin.conf'
