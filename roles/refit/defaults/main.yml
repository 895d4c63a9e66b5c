---
# Kubespray defines these itself, and inventories use them in download URLs and checksums.
image_arch: "{{ _refit_info.node.arch }}"  # noqa: var-naming[no-role-prefix]
host_architecture: "{{ _refit_info.node.arch }}"  # noqa: var-naming[no-role-prefix]
