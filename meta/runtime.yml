---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    addons_update:
      action_plugin: kuberefit.kubeadm.dispatch
    cluster_backup:
      action_plugin: kuberefit.kubeadm.dispatch
    cluster_lock:
      action_plugin: kuberefit.kubeadm.dispatch
    control_plane_update:
      action_plugin: kuberefit.kubeadm.dispatch
    kube_vip_kubeconfig:
      action_plugin: kuberefit.kubeadm.dispatch
    kubeadm_phase:
      action_plugin: kuberefit.kubeadm.dispatch
    kubeadm_upgrade:
      action_plugin: kuberefit.kubeadm.dispatch
    kubelet_upgrade:
      action_plugin: kuberefit.kubeadm.dispatch
    node_compare:
      action_plugin: kuberefit.kubeadm.dispatch
    node_drain:
      action_plugin: kuberefit.kubeadm.dispatch
    node_info:
      action_plugin: kuberefit.kubeadm.dispatch
    node_marks:
      action_plugin: kuberefit.kubeadm.dispatch
    node_prune:
      action_plugin: kuberefit.kubeadm.dispatch
    node_record:
      action_plugin: kuberefit.kubeadm.dispatch
    node_recover:
      action_plugin: kuberefit.kubeadm.dispatch
    node_stage:
      action_plugin: kuberefit.kubeadm.dispatch
    node_taint:
      action_plugin: kuberefit.kubeadm.dispatch
    upgrade_plan:
      action_plugin: kuberefit.kubeadm.dispatch
    worker_turn:
      action_plugin: kuberefit.kubeadm.dispatch
