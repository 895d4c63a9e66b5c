---
DOCUMENTATION:
  module: control_plane_info
  short_description: Compare a control-plane node with the inventory
  description:
    - Lays the variables over the cluster's configuration, has the wanted version's kubeadm render it, and compares.
    - It changes nothing that runs. A kubeadm that is not installed yet is staged.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Fetches kubeadm into a temporary directory instead.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    settings:
      description: The variables that steer a run, by name. M(kuberefit.kubeadm.node_info) returns the names.
      type: dict
    overlay:
      description: The variables that reach the cluster's configuration, by name. M(kuberefit.kubeadm.node_info) returns the names.
      type: dict
    peers:
      description: Other API servers, as C(host:port), to use when this node's is down.
      type: list
      elements: str

EXAMPLES: |
  - name: Observe the control plane
    kuberefit.kubeadm.control_plane_info:
      settings:
        kube_version: "1.34.3"
      overlay:
        kube_apiserver_node_port_range: 30001-32766
    register: control_plane

RETURN:
  observation:
    description: The differences, for M(kuberefit.kubeadm.upgrade_plan) of the same release.
    type: dict
    returned: success
