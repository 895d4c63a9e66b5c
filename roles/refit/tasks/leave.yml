---
# In a file of its own, since a meta task prints a heading for every host that skips it.
- name: Leave the host out
  ansible.builtin.meta: end_host
