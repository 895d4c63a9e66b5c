---
DOCUMENTATION:
  module: kubeadm_phase
  short_description: Run one phase of kubeadm init, join or upgrade
  description:
    - Runs one kubeadm phase on any node. For the phases C(control-plane), C(etcd), C(upload-config), C(addon) and C(certs), it first
      compares kubeadm's result with the node, changes only what differs, and waits for the change to take effect. Any other phase,
      and every C(join) phase, is simply run and always reports a change.
    - C(control-plane) and C(etcd) restart the static pods that differ, or whose files changed after they started. If a pod does not
      come up, the previous manifests are put back. etcd keeps its peer list, and certificates are not renewed.
    - C(upload-config) leaves the kubelet's ConfigMap alone if O(config) has no KubeletConfiguration. Like
      M(kuberefit.kubeadm.kubeadm_upgrade), it keeps the stored value of fields that differ from host to host.
    - C(addon) rolls out kube-proxy when its settings or image change, and keeps its server address. It leaves an addon alone if it
      is disabled or was not installed by kubeadm. Only the command C(init) installs an addon that is absent.
    - C(certs) creates missing certificates. It replaces a certificate that has expired or lacks a configured name, once the new
      certificate and key exist. With an external CA it only warns.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Reports the exact changes for the five phases that are compared. For any other phase, it only checks that the phase exists.
      support: full
    diff_mode:
      description: Shows the changes for the five phases that are compared.
      support: partial
      details: Other phases have no diff.
  options:
    phase:
      description:
        - The phase as on kubeadm's command line, such as V(control-plane all).
        - It may start with its command, as in V(upgrade node phase kubelet-config), which then overrides O(command).
      type: str
      required: true
    command:
      description: The kubeadm command that the phase belongs to.
      type: str
      choices: [init, join, upgrade apply, upgrade node]
      default: init
    config:
      description:
        - The kubeadm configuration file. Each document in it is complete.
        - Without a file, the five phases that are compared use the cluster's stored configuration.
        - A field or a kind that kubeadm does not know is refused. If a key is repeated, the last one counts and you get a warning.
        - The upgrade commands read only its UpgradeConfiguration. C(upgrade apply) takes the version from there, and otherwise
          uses kubeadm's own version.
      type: path
    args:
      description: Further arguments for kubeadm, one per item. If you give any, the phase is simply run, with no comparison.
      type: list
      elements: str
    bin_dir:
      description: The directory of kubeadm. By default it is looked for on C(PATH) and in the usual directories.
      type: path
    kubeconfig:
      description: The kubeconfig for phases that talk to the cluster.
      type: path
      default: /etc/kubernetes/admin.conf
    wait:
      description:
        - Wait until what was restarted is ready, and until the API server serves a new certificate.
        - With V(false), manifests are only written, with no check of the other nodes and no rollback.
      type: bool
      default: true
    timeout:
      description: How long each wait may last, in seconds or with a unit.
      type: str
      default: 5m

EXAMPLES: |
  - name: Bring the static pods in line with the configuration
    kuberefit.kubeadm.kubeadm_phase:
      phase: control-plane all
      config: /etc/kubernetes/kubeadm-config.yaml
    throttle: 1

  - name: Add new names to the API server's certificate
    kuberefit.kubeadm.kubeadm_phase:
      phase: certs apiserver
      config: /etc/kubernetes/kubeadm-config.yaml

  - name: Rewrite the kubelet's file from the cluster's configuration
    kuberefit.kubeadm.kubeadm_phase:
      command: upgrade node
      phase: kubelet-config

RETURN:
  restarted:
    description: The components and addons that the phase restarts. After a failure, it lists those that were restarted.
    type: list
    elements: str
    returned: always
    sample: [kube-apiserver]
  rc:
    description: 0 on success. On failure, kubeadm's exit code, or 1 when kubeadm was not what failed.
    type: int
    returned: always
  stdout:
    description: kubeadm's output, with secrets masked. It is empty if kubeadm was only used for the comparison.
    type: str
    returned: always
  stderr:
    description: kubeadm's error output, with secrets masked.
    type: str
    returned: always
