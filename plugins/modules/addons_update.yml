---
DOCUMENTATION:
  module: addons_update
  short_description: Bring kube-proxy and CoreDNS to the cluster's version
  description:
    - Updates the addons that kubeadm owns and waits for their pods. It runs on a control-plane node, and does nothing while an
      API server is at an older version.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Returns the steps of a real run.
      support: full
    diff_mode:
      description: Shows each image that changes.
      support: full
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
  - name: Update the addons
    kuberefit.kubeadm.addons_update:
      settings:
        kube_version: "1.34.3"
    run_once: true

RETURN:
  steps:
    description: The steps that were finished, or in check mode would be.
    type: list
    elements: str
    returned: success
    sample: [update-addon kube-proxy]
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
