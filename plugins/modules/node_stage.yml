---
DOCUMENTATION:
  module: node_stage
  short_description: Fetch the programs and images of a version
  description:
    - Downloads and verifies kubeadm, kubelet and kubectl, or their packages, into C(/var/lib/kuberefit/stage), and pulls images.
    - Nothing that is installed or running is touched.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Fetches the programs into a temporary directory, and pulls nothing.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    version:
      description: The Kubernetes version, in full and in quotes.
      type: str
      required: true
    images:
      description: Container images to pull unless the node has them.
      type: list
      elements: str
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict

EXAMPLES: |
  - name: Stage a version
    kuberefit.kubeadm.node_stage:
      version: "1.34.3"

RETURN:
  steps:
    description: The name of the step.
    type: list
    elements: str
    returned: success
    sample: ["w1: stage"]
  pulled:
    description: The images that the node lacked.
    type: list
    elements: str
    returned: success
