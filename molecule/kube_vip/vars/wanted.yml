---
kubeadm_config: /etc/kubernetes/kubeadm-config.yaml
