---
# Kubespray 12015: one command line cannot serve every kubeadm. HOP names the next version.
scenario:
  # destroy only has Molecule forget that it prepared an earlier cluster.
  test_sequence: [destroy, prepare, converge, idempotence, verify]
