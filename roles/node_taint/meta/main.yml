---
galaxy_info:
  author: The kuberefit authors
  description: Stands in for Kubespray's node-taint role
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
dependencies: []
