---
kube_version: "1.34.3"
kube_apiserver_node_port_range: 30001-32766
