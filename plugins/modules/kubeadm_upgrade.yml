---
DOCUMENTATION:
  module: kubeadm_upgrade
  short_description: Upgrade or reconfigure one control-plane node
  description:
    - Brings the control-plane node that it runs on in line with a kubeadm configuration. Run it on one node at a time.
    - It waits for the API, stores the configuration in the C(kubeadm-config) and C(kubelet-config) ConfigMaps, and restarts
      each static pod that differs once, with the new version and the new settings together. If one does not come up, the
      earlier manifests are put back.
    - On a version change it then runs C(kubeadm upgrade apply) if the cluster's stored version is still the old one, and
      C(kubeadm upgrade node) otherwise. At the same version it runs neither.
    - Once no API server is left at an older version, it updates kube-proxy and CoreDNS and waits for their pods. An addon
      that is absent, skipped, disabled or not kubeadm's is left as it is, and kube-proxy keeps its server address.
    - At any version it restarts a component whose policy, configuration or kubeconfig file changed after it started, and
      renews the certificates when one has less than a third of its lifetime left.
    - Before C(upgrade apply) of 1.25, every control-plane node with the legacy C(master) taint gets the C(control-plane) one.
    - It does not install programs, drain the node or restart the kubelet.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Returns the steps of a real run. With an older kubeadm installed, a warning marks them as unverified.
      support: full
    diff_mode:
      description: Shows each setting that changes, with secrets masked.
      support: full
  options:
    version:
      description:
        - The Kubernetes version, in full and in quotes, with or without the leading C(v).
        - Defaults to the version in O(config), and then to the cluster's. An earlier minor version and a skipped one are refused.
      type: str
    config:
      description:
        - This node's kubeadm configuration, in v1beta3 or v1beta4. Each document in it is the whole desired state of its kind.
        - Where the file has no Cluster, Kubelet or KubeProxy document, or there is no file, the stored one is kept.
        - A field or a kind that kubeadm does not know is refused. Of two equal keys the last counts, with a warning.
        - Its UpgradeConfiguration supplies the defaults of the options below.
        - A C(controlPlaneEndpoint) that is the node's own address, and external etcd client files named after the node, apply
          to this node only. The ConfigMap keeps the values that it has.
      type: path
    bin_dir:
      description: The directory of kubeadm, which must be of the minor version of O(version). Defaults to the kubelet's.
      type: path
    kubeconfig:
      description: An administrator's kubeconfig.
      type: path
      default: /etc/kubernetes/admin.conf
    node_name:
      description: The name of the Node. It is read from the kubelet's certificate; giving it guards against the wrong host.
      type: str
    skip_phases:
      description:
        - kubeadm phases to skip, such as V(addon/coredns), added to those in O(config).
        - Each kubeadm command gets the names that it knows, so a list for C(kubeadm init) can be reused. An unknown name is an
          error, and so are V(control-plane) and V(upload-config/kubeadm).
      type: list
      elements: str
    patches_dir:
      description: The directory of kubeadm patches. kubeadm does not store them, so every run needs them.
      type: path
    certificate_renewal:
      description: Renew certificates on a version change and when they are due. On unless O(config) says otherwise.
      type: bool
    etcd_upgrade:
      description: Update the manifest of a stacked etcd, which is never downgraded. On unless O(config) says otherwise.
      type: bool
    ignore_preflight_errors:
      description: Names of kubeadm's preflight checks that only warn, added to those in O(config).
      type: list
      elements: str
    force:
      description: Pass C(--force) to kubeadm, which waives its softer version rules. Off unless O(config) says otherwise.
      type: bool
    timeout:
      description: The limit for each wait, in seconds or with a unit.
      type: str
      default: 5m
    remove_anonymous_access:
      description:
        - Delete the RoleBinding that lets anyone read C(cluster-info).
        - Without this, a binding that was absent before the upgrade still stays absent.
      type: bool
      default: false
    clear_kubectl_cache:
      description: Remove the user's C(~/.kube/cache) and C(~/.kube/http-cache) after a restart.
      type: bool
      default: false
    scale_down_coredns:
      description: Scale the C(coredns) Deployment to zero, for clusters that resolve names by other means.
      type: bool
      default: false

EXAMPLES: |
  - name: Upgrade the control plane
    kuberefit.kubeadm.kubeadm_upgrade:
      version: "1.34.3"
      config: /etc/kubernetes/kubeadm-config.yaml
      bin_dir: /usr/local/bin
      skip_phases: [addon/coredns]
    throttle: 1

  - name: Apply a changed configuration at the version that it names
    kuberefit.kubeadm.kubeadm_upgrade:
      config: /etc/kubernetes/kubeadm-config.yaml
    throttle: 1

RETURN:
  steps:
    description: The steps that were finished, or in check mode would be, in order.
    type: list
    elements: str
    returned: always
    sample: ["cp1: upload-config kubeadm-config", "cp1: restart kube-apiserver"]
  restarted:
    description: The components and addons that those steps restart, and any that a failed step restarted.
    type: list
    elements: str
    returned: always
    sample: [kube-apiserver]
  rc:
    description: 0 on success. On failure, kubeadm's exit code, or 1 when kubeadm was not what failed.
    type: int
    returned: always
  stdout:
    description: The output of the kubeadm commands that changed something, with secrets masked.
    type: str
    returned: always
  stderr:
    description: Their error output, with secrets masked.
    type: str
    returned: always
