---
DOCUMENTATION:
  module: node_marks
  short_description: Give Nodes the inventory's labels and taints
  description:
    - Writes each Node once. Labels and taints that the inventory never set stay. It runs on a control-plane node.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Returns the steps of a real run.
      support: full
    diff_mode:
      description: Shows each label and taint that changes.
      support: full
  options:
    nodes:
      description: The C(hosts.marks) result of M(kuberefit.kubeadm.upgrade_plan).
      type: dict
      required: true
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict
    peers:
      description: API servers, as C(host:port), to use when this node's is down.
      type: list
      elements: str

EXAMPLES: |
  - name: Label and taint the nodes
    kuberefit.kubeadm.node_marks:
      nodes: "{{ planned.hosts.marks }}"

RETURN:
  steps:
    description: The steps that were finished, or in check mode would be.
    type: list
    elements: str
    returned: success
