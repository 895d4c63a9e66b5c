---
# After a version bump, Kubespray's cluster.yml leaves the kubelet newer than its static pods.
scenario:
  # destroy only has Molecule forget that it prepared an earlier cluster.
  test_sequence: [destroy, prepare, converge, idempotence, verify]
