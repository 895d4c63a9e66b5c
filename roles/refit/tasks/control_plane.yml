---
- name: Check on the earlier hosts
  ansible.builtin.import_tasks: next_batch.yml

# An imported task would keep the name that it had for the first host.
- name: Turn to the next node
  ansible.builtin.include_tasks: static_pods.yml
