---
# Kubespray 10217: kubeadm 1.25 leaves nodes that had only the legacy taint with none.
scenario:
  # destroy only has Molecule forget that it prepared an earlier cluster.
  test_sequence: [destroy, prepare, converge, idempotence, verify]
