---
DOCUMENTATION:
  module: launcher
  short_description: Start the collection's binary on a host (internal)
  version_added: 0.1.0
  author: The kuberefit project
  description:
    - Do not call this module. Every other module of the collection goes through it.
    - It picks the host's architecture and runs the binary from a cache on the host, which it fills on first use.
  notes:
    - The cache is in C(/var/lib/kuberefit/modules) for root and in C(~/.cache/kuberefit/modules) for other users.
      The variable C(refit_module_cache_dir) moves it.
  requirements:
    - Linux on amd64 or arm64, with sh, gzip, sed and coreutils

EXAMPLES: |
  - name: Keep the binary off a /var that is mounted noexec
    kuberefit.kubeadm.node_taint:
      name: cp1
      control_plane: true
    vars:
      refit_module_cache_dir: /opt/kuberefit

RETURN: {}
