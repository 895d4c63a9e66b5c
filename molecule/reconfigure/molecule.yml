---
# Kubespray 11552 and 11871: a setting changed at the same version never reaches the cluster.
scenario:
  test_sequence: [prepare, converge, idempotence, verify]
