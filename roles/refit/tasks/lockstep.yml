---
- name: Check on the earlier hosts
  ansible.builtin.import_tasks: next_batch.yml

# Imported tasks would keep the names that they had for the first host.
- name: Turn to the next node
  ansible.builtin.include_tasks: kubelet.yml
