---
DOCUMENTATION:
  module: kubeadm_upgrade
  short_description: Upgrade or reconfigure one control-plane node
  description:
    - Upgrades or reconfigures the control-plane node that it runs on, so that it matches a kubeadm configuration. Run it on one
      node at a time, in any order. It does not install binaries, drain the node or restart the kubelet, so install the new
      kubeadm first.
    - It waits for the API and stores the configuration in the ConfigMaps C(kubeadm-config) and C(kubelet-config). It then restarts
      each static pod that differs once, with the new version and the new settings together. If a pod does not come up, the
      previous manifests are put back. A full disk under the manifests is detected before any component stops.
    - When the version changes, it then runs C(kubeadm upgrade apply) if the cluster's stored version is still the old one, and
      C(kubeadm upgrade node) otherwise. When the version stays the same, it runs neither.
    - Once every API server has the new version, it updates kube-proxy and CoreDNS and waits for their pods. It leaves an addon
      alone if it is absent, skipped, disabled or was not installed by kubeadm. kube-proxy keeps its server address.
    - Whether or not the version changes, it restarts a component whose policy, configuration or kubeconfig file changed after
      the component started. It also renews the certificates when one is close to expiry.
    - Before it runs C(upgrade apply) for 1.25, it adds the C(control-plane) taint to every control-plane node that has the legacy
      C(master) taint.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Returns the steps that a real run would take. If an older kubeadm is installed, a warning says that they are unverified.
      support: full
    diff_mode:
      description: Shows each setting that changes, with secrets masked.
      support: full
  options:
    version:
      description:
        - The Kubernetes version, in full and in quotes, with or without the leading C(v).
        - Defaults to the version in O(config), and then to the cluster's. Going back a minor version or skipping one is refused.
      type: str
    config:
      description:
        - This node's kubeadm configuration, in v1beta3 or v1beta4. Each document in it is complete, and replaces the stored one.
        - If there is no file, or it has no Cluster, Kubelet or KubeProxy document, the stored document is kept.
        - A field or a kind that kubeadm does not know is refused. If a key is repeated, the last one counts and you get a warning.
        - Its UpgradeConfiguration supplies the defaults of the other options.
        - A C(controlPlaneEndpoint) that is the node's own address, and external etcd client files named after the node, apply
          to this node only. The ConfigMap keeps the values that it has.
      type: path
    bin_dir:
      description: The directory of kubeadm, which must have the same minor version as O(version). Defaults to the kubelet's directory.
      type: path
    kubeconfig:
      description: An administrator's kubeconfig.
      type: path
      default: /etc/kubernetes/admin.conf
    node_name:
      description: The name of the Node. The module reads it from the kubelet's certificate, so set it only to guard against running on the wrong host.
      type: str
    skip_phases:
      description:
        - kubeadm phases to skip, such as V(addon/coredns), added to those in O(config).
        - Each kubeadm command gets only the names that it knows, so you can reuse a list for C(kubeadm init). An unknown name is an
          error. V(control-plane) and V(upload-config/kubeadm) cannot be skipped.
      type: list
      elements: str
    patches_dir:
      description: The directory of kubeadm patches. kubeadm does not store them, so every run needs them.
      type: path
    certificate_renewal:
      description: Renew certificates when the version changes and when they are close to expiry. True unless O(config) says otherwise.
      type: bool
    etcd_upgrade:
      description: Update the manifest of a stacked etcd, which is never downgraded. True unless O(config) says otherwise.
      type: bool
    ignore_preflight_errors:
      description: Names of kubeadm's preflight checks that only warn, added to those in O(config).
      type: list
      elements: str
    force:
      description: Pass C(--force) to kubeadm, so that it goes on in spite of its non-fatal version rules. False unless O(config) says otherwise.
      type: bool
    timeout:
      description: How long each wait may last, in seconds or with a unit.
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
    description: The components and addons that were restarted, or in check mode would be. After a failure, a rollback counts as a restart.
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
    description: The error output of those commands, with secrets masked.
    type: str
    returned: always
