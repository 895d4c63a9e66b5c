---
kube_version: "1.25.3"
