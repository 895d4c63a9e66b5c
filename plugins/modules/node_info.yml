---
DOCUMENTATION:
  module: node_info
  short_description: Observe a node without the API server
  description:
    - Returns the node's name, role, programs and layout. It changes nothing, and fails on a host that has not joined.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Changes nothing in any mode.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    bin_dir:
      description: The directory of kubeadm and kubectl. Defaults to the kubelet's.
      type: path

EXAMPLES: |
  - name: Observe the host
    kuberefit.kubeadm.node_info:
    register: info

RETURN:
  node:
    description: The node. Its keys C(name), C(arch), C(api_endpoint), C(parked) and C(expired) are stable.
    type: dict
    returned: success
  variables:
    description: What the P(kuberefit.kubeadm.variables#lookup) lookup needs.
    type: dict
    returned: success
