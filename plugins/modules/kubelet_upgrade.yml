---
DOCUMENTATION:
  module: kubelet_upgrade
  short_description: Bring a node's programs and kubelet settings in line with the inventory
  description:
    - Installs programs and settings, restarts the kubelet, and waits until the node is Ready at the new version with its static pods
      running. If that fails, the earlier kubelet runs again. It refuses to get ahead of the API server.
    - Drain the node first for a new minor version. On a control-plane node that also restarts the static pods, in order.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Returns the steps of a real run.
      support: full
    diff_mode:
      description: Shows the versions.
      support: full
  options:
    version:
      description: The Kubernetes version, in full and in quotes.
      type: str
      required: true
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
  - name: Upgrade the kubelet
    kuberefit.kubeadm.kubelet_upgrade:
      version: "1.34.3"

RETURN:
  steps:
    description: The steps that were finished, or in check mode would be.
    type: list
    elements: str
    returned: success
    sample: ["w1: install-tools", "w1: replace-kubelet"]
  restarted:
    description: The processes that those steps restart.
    type: list
    elements: str
    returned: success
  rc:
    description: 0 on success. On failure, kubeadm's exit code, or 1 when kubeadm was not what failed.
    type: int
    returned: success
  stdout:
    description: kubeadm's output, with secrets masked.
    type: str
    returned: success
  stderr:
    description: kubeadm's error output, with secrets masked.
    type: str
    returned: success
