---
# Kubespray 12015: one command line cannot serve every kubeadm. HOP names the next version.
scenario:
  test_sequence: [prepare, converge, idempotence, verify]
