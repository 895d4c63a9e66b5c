---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    kube_vip_kubeconfig:
      action_plugin: kuberefit.kubeadm.dispatch
    kubeadm_phase:
      action_plugin: kuberefit.kubeadm.dispatch
    kubeadm_upgrade:
      action_plugin: kuberefit.kubeadm.dispatch
    node_drain:
      action_plugin: kuberefit.kubeadm.dispatch
    node_taint:
      action_plugin: kuberefit.kubeadm.dispatch
