---
DOCUMENTATION:
  module: node_compare
  short_description: Compare a node with its variables
  description:
    - Lays the variables over what the node and the cluster have, and returns the differences. It changes nothing that runs.
      It fetches the wanted kubeadm to render the manifests, and the wanted kubelet to check its flags.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Keeps nothing that it fetches.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    inventory_name:
      description: What Ansible calls the host, for the plan to refer to.
      type: str
      required: true
    fetch_components:
      description: Also fetch the wanted control-plane programs, to ask them about their flags. One node of a cluster is enough.
      type: bool
      default: false
    leftovers:
      description: The variables that only Kubespray applies, for the plan to list and to compare with the cluster.
      type: dict
    groups:
      description: The host's groups, for C(refit_window_per_group).
      type: list
      elements: str
    linear_hook:
      description: A hook that only a linear play can run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: str
    unread:
      description: The names of the host's other variables, separated by spaces. One that looks like a misspelling gets a warning.
      type: str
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
  - name: Compare the node
    kuberefit.kubeadm.node_compare:
      inventory_name: "{{ inventory_hostname }}"
      overlay:
        kubelet_max_pods: 200
    register: compared

RETURN:
  observation:
    description: What M(kuberefit.kubeadm.upgrade_plan) needs. Its shape may change.
    type: dict
    returned: success
