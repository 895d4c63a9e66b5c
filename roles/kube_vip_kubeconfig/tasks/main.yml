---
- name: Find out where kubeadm has run
  ansible.builtin.stat:
    path: /var/lib/kubelet/config.yaml
    get_checksum: false
  loop: "{{ groups.kube_control_plane if inventory_hostname == groups.kube_control_plane[0] else [] }}"
  delegate_to: "{{ item }}"
  ignore_unreachable: true
  register: _refit_kubelets

- name: Choose kube-vip's kubeconfig
  kuberefit.kubeadm.kube_vip_kubeconfig:
    first_control_plane: "{{ inventory_hostname == groups.kube_control_plane[0] }}"
    joining: "{{ _refit_initialized | length > 0 and not _refit_kubelets.results[0].stat.exists }}"
    version: "{{ kube_version | default(omit) }}"
    kube_config_dir: "{{ kube_config_dir | default(omit) }}"
    least_privilege: "{{ refit_kube_vip_least_privilege | default(omit) }}"
  vars:
    _refit_initialized: "{{ _refit_kubelets.results | selectattr('stat', 'defined') | selectattr('stat.exists') | list }}"
  register: _refit_choice

# The module's fact would be missed where facts are not injected as variables.
- name: Set kube_vip_admin_conf
  ansible.builtin.set_fact:
    kube_vip_admin_conf: "{{ _refit_choice.admin_conf }}"
