---
DOCUMENTATION:
  module: control_plane_update
  short_description: Bring a control-plane node in line with the inventory
  description:
    - Does what M(kuberefit.kubeadm.kubeadm_upgrade) does, but for the addons, with the variables laid over the cluster's
      configuration in place of a file. It keeps Kubespray's C(kubeadm-config.yaml) in step.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Returns the steps of a real run.
      support: full
    diff_mode:
      description: Shows each setting that changes.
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
  - name: Update the control plane
    kuberefit.kubeadm.control_plane_update:
      settings:
        kube_version: "1.34.3"
      overlay:
        kube_apiserver_node_port_range: 30001-32766
    throttle: 1

RETURN:
  steps:
    description: The steps that were finished, or in check mode would be.
    type: list
    elements: str
    returned: success
    sample: ["cp1: restart kube-apiserver"]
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
