---
DOCUMENTATION:
  module: node_recover
  short_description: Make a control-plane node reachable again
  description:
    - Renews expired certificates, and starts the static pods that an interrupted run left out of service. It needs no API server.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Names the parked components. It fails on expired certificates, which rule out a preview.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict

EXAMPLES: |
  - name: Recover from an interrupted hand-over
    kuberefit.kubeadm.node_recover:

RETURN:
  restarted:
    description: The components that were parked.
    type: list
    elements: str
    returned: success
    sample: [kube-apiserver]
