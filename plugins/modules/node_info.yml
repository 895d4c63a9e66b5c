---
DOCUMENTATION:
  module: node_info
  short_description: Observe a node without the API server
  description:
    - Returns the node's name, role, programs and layout. It changes nothing, and fails on a host that has not joined.
    - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Changes nothing in any mode.
      support: full
    diff_mode:
      description: There is no difference to show.
      support: none
  options:
    inventory_name:
      description: What Ansible calls the host, for the plan to refer to.
      type: str
      required: true
    version:
      description: The Kubernetes version that the inventory wants on this host.
      type: str
    bin_dir:
      description: The directory of kubeadm and kubectl. Defaults to the kubelet's.
      type: path

EXAMPLES: |
  - name: Observe the host
    kuberefit.kubeadm.node_info:
      inventory_name: "{{ inventory_hostname }}"
    register: info

RETURN:
  node:
    description: What M(kuberefit.kubeadm.upgrade_plan) needs. Its keys C(name), C(arch), C(api_endpoint) and C(parked) are stable.
    type: dict
    returned: success
    sample: {name: cp1, arch: amd64, api_endpoint: "192.0.2.11:6443", parked: []}
  setting_names:
    description: The variables that the other modules' C(settings) option takes.
    type: list
    elements: str
    returned: success
  overlay_names:
    description: The variables that their C(overlay) option takes.
    type: list
    elements: str
    returned: success
