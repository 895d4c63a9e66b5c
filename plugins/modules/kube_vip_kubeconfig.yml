---
DOCUMENTATION:
  module: kube_vip_kubeconfig
  short_description: Choose between admin.conf and super-admin.conf for kube-vip
  version_added: 0.1.0
  author: The kuberefit project
  description:
    - From Kubernetes 1.29, C(admin.conf) has no rights until kubeadm has created a role binding.
      If kubeadm reaches the API through kube-vip's address, kube-vip needs C(super-admin.conf) to bring that address up.
    - The module chooses C(super-admin.conf) on the first control-plane node if kubeadm has not run there yet, or if that file exists
      as a regular file. In every other case it chooses C(admin.conf).
    - Without O(manifest) the module changes nothing, and returns the choice for a template to use.
  options:
    first_control_plane:
      description: Whether this is the node that runs, or ran, C(kubeadm init).
      type: bool
      default: false
    joining:
      description:
        - Whether the node joins an existing cluster. It then gets C(admin.conf) even if it is listed first,
          since C(kubeadm join) writes no C(super-admin.conf).
      type: bool
      default: false
    version:
      description: The Kubernetes version in full, as a string such as V(1.34.3). When unset, 1.29 or later is assumed.
      type: str
    kube_config_dir:
      description: The directory that holds the two files.
      type: path
      default: /etc/kubernetes
    kubelet_config:
      description: The file whose presence means that kubeadm has run on this node.
      type: path
      default: /var/lib/kubelet/config.yaml
    manifest:
      description:
        - kube-vip's static pod manifest, which must exist. The host path of its kubeconfig volume is set to the chosen file.
          The file is replaced atomically and keeps every other byte, its mode, its owner and its extended attributes.
        - Once kubeadm has run, the task fails rather than switch to a file that is missing.
        - A change makes the kubelet restart kube-vip, which can move the address. The module does not wait for that.
      type: path
    least_privilege:
      description:
        - Choose C(admin.conf) on the first node too, once the API server confirms that it may get, create and update kube-vip's lease.
        - The lease's name and namespace come from O(manifest), or else are C(plndr-cp-lock) and C(kube-system).
        - If the server in C(admin.conf) does not answer, the node's own API server is asked, on the port in O(manifest).
        - If those rights are not confirmed, the module chooses C(super-admin.conf), with a warning.
          A manifest that already mounts C(admin.conf) is switched back only if the API server denies those rights, and not if no server answers.
      type: bool
      default: false
  attributes:
    check_mode:
      description: Makes the same choice and leaves the manifest as it is.
      support: full
    diff_mode:
      description: Shows the host path before and after.
      support: full

EXAMPLES: |
  - name: Set kube_vip_admin_conf for the manifest's template
    kuberefit.kubeadm.kube_vip_kubeconfig:
      first_control_plane: "{{ inventory_hostname == groups['kube_control_plane'][0] }}"
      version: "{{ kube_version }}"

  - name: Move a running kube-vip off super-admin.conf when that is safe
    kuberefit.kubeadm.kube_vip_kubeconfig:
      first_control_plane: "{{ inventory_hostname == groups['kube_control_plane'][0] }}"
      manifest: /etc/kubernetes/manifests/kube-vip.yml
      least_privilege: true

RETURN:
  admin_conf:
    description: The name of the chosen file.
    returned: success
    type: str
    sample: super-admin.conf
  path:
    description: The path of the chosen file.
    returned: success
    type: str
    sample: /etc/kubernetes/super-admin.conf
  ansible_facts:
    description: Facts for the host.
    returned: success
    type: complex
    contains:
      kube_vip_admin_conf:
        description: The same as RV(admin_conf), under the name that Kubespray's template reads.
        returned: success
        type: str
        sample: admin.conf
