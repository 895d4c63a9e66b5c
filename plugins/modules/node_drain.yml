---
DOCUMENTATION:
  module: node_drain
  short_description: Cordon, drain and release a Kubernetes node
  version_added: 0.1.0
  author: The kuberefit project
  description:
    - Cordons a node and evicts its pods within their disruption budgets, as C(kubectl drain --force --ignore-daemonsets
      --delete-emptydir-data) does. Mirror and DaemonSet pods stay. Pods that no controller manages, and the data in
      C(emptyDir) volumes, are lost.
    - Along with the cordon, it sets the annotation C(kuberefit.io/cordon), so that a later run knows who cordoned the node.
      A node that someone else cordoned is drained, but O(state=released) leaves it cordoned.
    - While this module has it cordoned, the node has the label C(node.kubernetes.io/exclude-from-external-load-balancers).
      A drain ends when the evicted pods' volumes are detached.
    - Run it on any host that has a kubeconfig, usually a control-plane node. It can drain any node from there.
  attributes:
    check_mode:
      description: Lists the pods that would be evicted. It does not check their disruption budgets, and does not wait.
      support: full
    diff_mode:
      description: Shows the change of the cordon and the pods that leave.
      support: full
  options:
    name:
      description: The name of the Node object, which may differ from the inventory name.
      type: str
      required: true
    state:
      description:
        - V(cordoned) makes the node unschedulable.
        - V(drained) also evicts its pods and waits until they are gone.
        - V(released) waits until the node is Ready and lifts the cordon, if this module set it.
      type: str
      choices: [cordoned, drained, released]
      default: drained
    kubeconfig:
      description: The kubeconfig file on the host where the module runs.
      type: path
      default: /etc/kubernetes/admin.conf
    server:
      description: The API server to use instead of the kubeconfig's, as C(host:port).
      type: str
    run_id:
      description: The playbook's C(refit_run_id), for a task in one of its hooks. The task then renews that run's lock, and stops if it is lost.
      type: str
    always_cordon:
      description: Take over a cordon that someone else set, so that V(released) lifts it.
      type: bool
      default: false
    grace_period:
      description: Seconds that each pod gets to end. A negative number leaves each pod its own grace period.
      type: int
      default: -1
    timeout:
      description:
        - How long each attempt to drain may last, in seconds or with a unit, such as V(10m).
        - With O(state=released), how long the node may take to become Ready.
      type: str
      default: 360s
    pod_selector:
      description: A label selector. Only the pods that match are evicted.
      type: str
    retries:
      description: How many more attempts to make. A pod that two budgets cover can never be evicted, so the drain then fails at once.
      type: int
      default: 3
    retry_delay:
      description: The pause between attempts, in seconds or with a unit.
      type: str
      default: 10s
    fallback:
      description: Delete the pods that are still there after all attempts. This ignores their disruption budgets.
      type: bool
      default: false
    fallback_grace_period:
      description: The same as O(grace_period), for the fallback.
      type: int
      default: -1
    fallback_timeout:
      description: The same as O(timeout), for the fallback.
      type: str
      default: 360s
    fallback_retries:
      description: The same as O(retries), for the fallback.
      type: int
      default: 0
    fallback_retry_delay:
      description: The same as O(retry_delay), for the fallback.
      type: str
      default: 10s
    uncordon_after_failure:
      description: Lift this module's cordon when the drain fails. A drain that is interrupted keeps it.
      type: bool
      default: true
    fail_if_blocked:
      description:
        - When V(false), pods that will not leave cause a warning, and the node stays cordoned.
        - Other errors, such as missing rights, still fail the task.
      type: bool
      default: true
  notes:
    - Terminating pods of a node that is not Ready are named in a warning and not waited for.
    - Pods that arrive during the drain are evicted once. Those that tolerate the cordon or keep coming are named in a
      warning and left.

EXAMPLES: |
  - name: Drain the node
    kuberefit.kubeadm.node_drain:
      name: "{{ inventory_hostname }}"
      timeout: 10m
    delegate_to: "{{ groups['kube_control_plane'][0] }}"

  - name: Drain the node, deleting what its budgets still hold back after five minutes
    kuberefit.kubeadm.node_drain:
      name: "{{ inventory_hostname }}"
      timeout: 5m
      retries: 0
      fallback: true
    delegate_to: "{{ groups['kube_control_plane'][0] }}"

  - name: Uncordon the node once it is Ready, unless an operator had cordoned it
    kuberefit.kubeadm.node_drain:
      name: "{{ inventory_hostname }}"
      state: released
    delegate_to: "{{ groups['kube_control_plane'][0] }}"

RETURN:
  evicted:
    description: The pods that were evicted, or deleted by the fallback, as C(namespace/name).
    type: list
    elements: str
    returned: success, and when the drain fails
    sample: [shop/web-6d4b75cb6d-x7k2p]
  cordoned:
    description: Whether the node is unschedulable afterwards, whoever cordoned it.
    type: bool
    returned: success, and when the drain fails
    sample: true
