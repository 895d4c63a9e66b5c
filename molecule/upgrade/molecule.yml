---
# The playbook takes a cluster to the next version, with a new flag.
scenario:
  test_sequence: [check, converge, idempotence, verify]
