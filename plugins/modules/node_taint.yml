---
DOCUMENTATION:
  module: node_taint
  short_description: Add, remove and prune the taints of a Kubernetes node
  version_added: 0.1.0
  author: The kuberefit project
  description:
    - Does what C(kubectl taint --overwrite) does, and reports whether anything changed. It needs no kubectl.
    - A taint is identified by its key and effect. Removing one that is not there is not an error.
    - The whole change is one write, which is retried if someone else changed the node in between.
      Taints that the task does not mention stay.
    - Run it on a host that has O(kubeconfig), usually by delegating to a control-plane node.
      It waits up to a minute for an API server that is restarting.
  options:
    name:
      description: The node's name in the cluster, which may differ from its inventory name. An unknown node is an error.
      type: str
      required: true
    taints:
      description:
        - Each item is a string in kubectl's syntax, or a map of C(key), C(value) and C(effect).
        - V(key=value:Effect) and V(key:Effect) set a taint. The effect is V(NoSchedule), V(PreferNoSchedule) or V(NoExecute).
        - A trailing dash removes it, whatever its value. V(key-) removes every taint with that key.
      type: list
      elements: raw
    state:
      description: With V(absent), every item of O(taints) is removed, and may leave out its effect.
      type: str
      choices: [present, absent]
      default: present
    control_plane:
      description:
        - V(true) restores C(node-role.kubernetes.io/control-plane:NoSchedule).
          V(false) removes it, for a control-plane node that is also a worker. When unset, it is left as it is.
        - With either value the legacy C(node-role.kubernetes.io/master:NoSchedule) is removed.
          That happens in the write that adds the new taint, so the node is never without both.
        - An item of O(taints) that names one of the two takes precedence.
      type: bool
    prune:
      description:
        - Remove the taints that this module set earlier and that O(taints) no longer lists. This needs O(state=present).
        - Listed taints that the node already has are recorded too, so that a later run can prune them. That counts as a change.
        - The record is the node's annotation C(kuberefit.io/taints). A taint whose value someone else changed is not pruned.
        - There is one record per node, so list all of the node's taints in the task that prunes.
      type: bool
      default: false
    kubeconfig:
      description: A kubeconfig on the host that may get and patch nodes.
      type: path
      default: /etc/kubernetes/admin.conf
  attributes:
    check_mode:
      description: Reads the node and reports what would change.
      support: full
    diff_mode:
      description: Shows the taints before and after.
      support: full

EXAMPLES: |
  - name: Keep a node's taints in step with the inventory
    kuberefit.kubeadm.node_taint:
      name: "{{ kube_override_hostname | default(inventory_hostname) }}"
      taints: "{{ node_taints | default([]) }}"
      prune: true
    delegate_to: "{{ groups['kube_control_plane'][0] }}"

  - name: Set two taints and remove a third
    kuberefit.kubeadm.node_taint:
      name: w1
      taints:
        - nvidia.com/gpu=present:NoSchedule
        - {key: team, value: blue, effect: PreferNoSchedule}
        - maintenance-

  - name: Taint a control-plane node unless it is also a worker
    kuberefit.kubeadm.node_taint:
      name: "{{ inventory_hostname }}"
      control_plane: "{{ 'kube_node' not in group_names }}"

RETURN:
  taints:
    description: All of the node's taints after the task. In check mode, those it would have.
    returned: success
    type: list
    elements: dict
    sample: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
