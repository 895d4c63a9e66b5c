---
DOCUMENTATION:
  module: node_record
  short_description: Record which settings the variables own
  description:
    - Stores each place that a variable decides, with what to put there when the variable is deleted. Call it after a plan has been
      accepted and before it is carried out, and again afterwards.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Says whether the record is out of date.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict
    overlay:
      description: The variables that describe the cluster, from the same lookup.
      type: dict
    unresolved:
      description: The variables that it could not evaluate, each with the reason.
      type: dict
    peers:
      description: API servers, as C(host:port), to use when this node's is down.
      type: list
      elements: str

EXAMPLES: |
  - name: Record the variables
    kuberefit.kubeadm.node_record:
      overlay:
        kubelet_max_pods: 200

RETURN:
  msg:
    description: What was written.
    type: str
    returned: success
