---
kube_version: "1.33.4"
kube_apiserver_node_port_range: 30001-32766
