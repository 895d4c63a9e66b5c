---
DOCUMENTATION:
  module: cluster_backup
  short_description: Take a verified snapshot of etcd
  description:
    - Saves a healthy member's database and kubeadm's ConfigMaps on this control-plane node, with the API server's credentials.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Takes none.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict
    peers:
      description: API servers, as C(host:port), to use when this node's is down.
      type: list
      elements: str

EXAMPLES: |
  - name: Take a verified snapshot of etcd
    kuberefit.kubeadm.cluster_backup:
    run_once: true

RETURN:
  path:
    description: The backup's directory.
    type: str
    returned: success
  steps:
    description: The step that was finished, or in check mode would be.
    type: list
    elements: str
    returned: success
