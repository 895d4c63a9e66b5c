---
DOCUMENTATION:
  module: upgrade_plan
  short_description: Plan the upgrade of a cluster
  description:
    - Joins what the hosts observed with the Nodes and API servers, and returns the ordered steps. It changes nothing.
      It runs on a control-plane node.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Reports a change when the plan has steps, and gives the later passes no hosts.
      support: full
    diff_mode:
      description: In check mode, prints the summary.
      support: full
  options:
    observations:
      description: The C(observation) results of M(kuberefit.kubeadm.node_compare), for the hosts that may be changed.
      type: list
      elements: dict
      required: true
    unreachable:
      description: The hosts that Ansible could not reach.
      type: list
      elements: str
    limited:
      description: Whether hosts were left out on purpose, so that Nodes without one need no warning.
      type: bool
      default: false
    forks:
      description: How many hosts Ansible runs at once, to warn when that is less than the window.
      type: int
    verify:
      description: This module's result from before a run. The plan must now be empty, and the summary says what was done.
      type: dict
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict

EXAMPLES: |
  - name: Plan for this host alone
    kuberefit.kubeadm.upgrade_plan:
      observations: ["{{ compared.observation }}"]
    register: planned
    failed_when: planned.stop | length > 0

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
  markdown:
    description: The same as a document, when C(refit_plan_markdown_file) is among the settings.
    type: str
    returned: success
  stop:
    description: Why the run must not go on, with every refusal. It is empty when it may.
    type: str
    returned: success
  started:
    description: When the plan was made.
    type: str
    returned: success
  hosts:
    description: The inventory hosts of each play, in order. There are none when the run must stop.
    type: dict
    returned: success
  writes:
    description: Whether the run goes on to write anything, and so needs the lock.
    type: bool
    returned: success
