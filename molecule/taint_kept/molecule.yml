---
# The upgrade of taint_lost, through us: no control-plane node is ever without a taint.
scenario:
  # destroy only has Molecule forget that it prepared an earlier cluster.
  test_sequence: [destroy, prepare, converge, idempotence, verify]
