---
# Kubespray 11552 and 11871: a setting changed at the same version never reaches the cluster.
scenario:
  # destroy only has Molecule forget that it prepared an earlier cluster.
  test_sequence: [destroy, prepare, converge, idempotence, verify]
