---
- name: Upgrade or reconfigure the control-plane node
  kuberefit.kubeadm.kubeadm_upgrade:
    version: "{{ kube_version | default(omit) }}"
    config: "{{ kube_config_dir | default('/etc/kubernetes') }}/kubeadm-config.yaml"
    kubeconfig: "{{ kube_config_dir | default('/etc/kubernetes') }}/admin.conf"
    bin_dir: "{{ bin_dir | default(omit) }}"
    skip_phases: "{{ kubeadm_init_phases_skip | default([]) + kubeadm_upgrade_node_phases_skip | default([]) }}"
    patches_dir: "{{ _refit_patches_dir if (_refit_patches.enabled | default(false) | bool if _refit_patches is mapping else _refit_patches) else omit }}"
    certificate_renewal: "{{ kubeadm_upgrade_auto_cert_renewal | default(omit) }}"
    ignore_preflight_errors: "{{ kubeadm_ignore_preflight_errors | default(omit) }}"
    force: true
    timeout: "{{ refit_timeout | default(omit) }}"
    remove_anonymous_access: "{{ remove_anonymous_access | default(omit) }}"
    clear_kubectl_cache: true
    scale_down_coredns: "{{ kubeadm_scale_down_coredns_enabled | default(true) | bool and dns_mode | default('coredns') not in ['coredns', 'coredns_dual'] }}"
  vars:
    # Up to Kubespray 2.26 kubeadm_patches is a map, and then a list.
    _refit_patches: "{{ kubeadm_patches | default([]) }}"
    _refit_patches_dir: "{{ _refit_patches.dest_dir | default(kubeadm_patches_dir) | default(kube_config_dir | default('/etc/kubernetes') ~ '/patches') }}"
  # cluster.yml reaches this on all control-plane nodes at once.
  throttle: 1
  register: kubeadm_upgrade
