---
DOCUMENTATION:
  module: worker_turn
  short_description: Start or end a worker's turn in the sliding window
  description:
    - Keeps a run's queue of workers in a file. It runs on one control-plane node for all of them, and reports no change but an uncordon.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Admits the worker at once, and writes nothing.
      support: full
    diff_mode:
      description: Shows the uncordon.
      support: full
  options:
    state:
      description:
        - V(started) waits for the turn. When nothing has happened for a while it returns with RV(waiting), to be called again with a fresh O(lost).
        - V(finished) and V(failed) end the turn. V(closed) removes the queue.
      type: str
      choices: [started, finished, failed, closed]
      default: started
    run_id:
      description: The run that holds the cluster's lock.
      type: str
      required: true
    ticket:
      description: The worker's C(ticket), from the C(hosts.work) result of M(kuberefit.kubeadm.upgrade_plan).
      type: dict
    drains:
      description: The Node that the turn will drain, if any. The turn also waits for room in its pods' disruption budgets.
      type: str
    pod_selector:
      description: The label selector of that drain.
      type: str
    uncordons:
      description: The Node to release before the turn is V(finished), as M(kuberefit.kubeadm.node_drain) does.
      type: str
    timeout:
      description: How long to wait for that Node to be Ready.
      type: str
      default: 360s
    lost:
      description: The hosts that have dropped out of the play. They count as failed.
      type: list
      elements: str
    attempts:
      description: The RV(attempts) of this worker's last call. Each waits 15 s longer than the one before, and the fortieth fails.
      type: int
    peers:
      description: API servers, as C(host:port), to use when this node's is down.
      type: list
      elements: str

EXAMPLES: |
  - name: Wait for a turn
    kuberefit.kubeadm.worker_turn:
      run_id: "{{ lock.run_id }}"
      ticket: "{{ planned.hosts.work[inventory_hostname].ticket }}"
    delegate_to: "{{ groups.kube_control_plane[0] }}"
    register: turn

RETURN:
  admitted:
    description: Whether it is the worker's turn.
    type: bool
    returned: success
  waiting:
    description: Whether to call again. A worker that is neither admitted nor waiting gets no turn in this run.
    type: bool
    returned: success
  attempts:
    description: How many calls have waited for this turn.
    type: int
    returned: success
  stop:
    description: After a turn or the queue has ended, which workers have failed. It is empty when none has.
    type: str
    returned: success
