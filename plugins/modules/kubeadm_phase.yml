---
DOCUMENTATION:
  module: kubeadm_phase
  short_description: Run one phase of kubeadm init, join or upgrade
  description:
    - Runs a kubeadm phase. For the phases below it first has kubeadm render the result aside, changes only what differs,
      and waits for it. Any other phase, and every C(join) phase, runs as it is and always reports a change.
    - C(control-plane) and C(etcd) restart the static pods that differ, or whose files changed after they started, and put
      the earlier manifests back if one does not come up. etcd keeps its peer list. Certificates are not renewed.
    - C(upload-config) leaves the kubelet's ConfigMap alone when O(config) has no KubeletConfiguration. It keeps the stored
      value of per-host fields, as M(kuberefit.kubeadm.kubeadm_upgrade) does.
    - C(addon) rolls kube-proxy when its settings or image change, and keeps its server address. It leaves alone an addon that
      is disabled or not kubeadm's. Only C(init) installs one that is absent.
    - C(certs) creates what is missing, and replaces a certificate that has expired or lacks a configured name once the new pair
      exists. With an external CA it only warns.
  author: The kuberefit authors
  attributes:
    check_mode:
      description: Exact for the phases above. Others are only checked to exist.
      support: full
    diff_mode:
      description: For the phases above.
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
        - The kubeadm configuration file. Without one, the phases above use the cluster's stored configuration.
        - A field or a kind that kubeadm does not know is refused. Of two equal keys the last counts, with a warning.
        - The upgrade commands read only its UpgradeConfiguration. C(upgrade apply) takes the version from there, or else
          kubeadm's own.
      type: path
    args:
      description: Further arguments for kubeadm, one per item. With any, the phase runs as it is.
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
      description: The limit for each wait, in seconds or with a unit.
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
    description: The components and addons that the phase restarts. After a failure, those that it did restart.
    type: list
    elements: str
    returned: always
    sample: [kube-apiserver]
  rc:
    description: 0 on success. On failure, kubeadm's exit code, or 1 when kubeadm was not what failed.
    type: int
    returned: always
  stdout:
    description: kubeadm's output, with secrets masked. It is empty when kubeadm only rendered.
    type: str
    returned: always
  stderr:
    description: kubeadm's error output, with secrets masked.
    type: str
    returned: always
