---
# Kubespray 11422: admin.conf cannot take kube-vip's lease while the first node starts.
scenario:
  test_sequence: [prepare, converge, idempotence, verify, side_effect]
