---
galaxy_info:
  author: The kuberefit authors
  description: The passes of the upgrade_cluster playbook, one task file each
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
