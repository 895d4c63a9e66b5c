---
DOCUMENTATION:
  module: upgrade_plan
  short_description: Plan the upgrade of a cluster
  description:
    - Joins what the hosts observed with the Nodes and API servers, and returns the ordered steps. It changes nothing, and fails
      with every refusal at once. It runs on a control-plane node.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Reports a change when the plan has steps, and gives the later passes no hosts.
      support: full
    diff_mode:
      description: In check mode, shows each setting that would change.
      support: full
  options:
    nodes:
      description: The C(node) results of M(kuberefit.kubeadm.node_info), for the hosts that may be changed.
      type: list
      elements: dict
      required: true
    observations:
      description: The C(observation) results of M(kuberefit.kubeadm.control_plane_info), for the control-plane nodes among them.
      type: list
      elements: dict
    must_be_empty:
      description: Fail when the plan has steps, to verify a run.
      type: bool
      default: false
    settings:
      description: The variables that steer a run, by name. M(kuberefit.kubeadm.node_info) returns the names.
      type: dict

EXAMPLES: |
  - name: Plan for this host alone
    kuberefit.kubeadm.upgrade_plan:
      nodes: ["{{ info.node }}"]
      observations: ["{{ control_plane.observation }}"]

RETURN:
  plan:
    description: The plan, in the format of C(refit_plan_file).
    type: dict
    returned: success
  summary:
    description: The plan as lines of text.
    type: list
    elements: str
    returned: success
  hosts:
    description: The inventory hosts of each play, in order.
    type: dict
    returned: success
