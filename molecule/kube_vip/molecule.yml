---
# Kubespray 11422: admin.conf cannot take kube-vip's lease while the first node starts.
scenario:
  # destroy only has Molecule forget that it prepared an earlier cluster.
  test_sequence: [destroy, prepare, converge, idempotence, verify, side_effect]
