---
# The upgrade of taint_lost, through us: no control-plane node is ever without a taint.
scenario:
  test_sequence: [prepare, converge, idempotence, verify]
