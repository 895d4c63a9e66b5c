---
DOCUMENTATION:
  module: node_prune
  short_description: Remove old backups
  description:
    - Keeps the newest C(refit_backups_kept) of each kind, among kuberefit's snapshots and kubeadm's directories in C(/etc/kubernetes/tmp).
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Names those that would go.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict

EXAMPLES: |
  - name: Remove old backups
    kuberefit.kubeadm.node_prune:
      settings:
        refit_backups_kept: 5

RETURN:
  removed:
    description: The directories that were removed.
    type: list
    elements: str
    returned: success
