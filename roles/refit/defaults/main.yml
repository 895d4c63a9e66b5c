---
# A module outlives a dropped connection. Its next call waits for it, and finds the work done.
ansible_ssh_retries: 3  # noqa: var-naming[no-role-prefix]
