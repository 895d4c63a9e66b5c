---
DOCUMENTATION:
  module: cluster_lock
  short_description: Take, renew or release the cluster's lock
  description:
    - Taking it waits out a run that has died, and fails if another is alive. It runs on a control-plane node and reports no change.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Does nothing.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    state:
      description: C(held) and C(released) need C(refit_run_id) among the settings.
      type: str
      choices: [acquired, held, released]
      default: acquired
    owner:
      description: Who is running, for another run's refusal.
      type: str
    settings:
      description: The variables that steer a run, from the P(kuberefit.kubeadm.variables#lookup) lookup.
      type: dict
    peers:
      description: API servers, as C(host:port), to use when this node's is down.
      type: list
      elements: str

EXAMPLES: |
  - name: Take, renew or release the cluster's lock
    kuberefit.kubeadm.cluster_lock:
      owner: nightly job
    register: lock

RETURN:
  run_id:
    description: The value for C(refit_run_id).
    type: str
    returned: success
  contended:
    description: Whether another run had the lock, so that an earlier plan may be out of date.
    type: bool
    returned: success
