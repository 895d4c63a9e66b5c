---
# After a version bump, Kubespray's cluster.yml leaves the kubelet newer than its static pods.
scenario:
  test_sequence: [prepare, converge, idempotence, verify]
