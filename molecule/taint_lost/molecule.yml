---
# Kubespray 10217: kubeadm 1.25 leaves nodes that had only the legacy taint with none.
scenario:
  test_sequence: [prepare, converge, idempotence, verify]
