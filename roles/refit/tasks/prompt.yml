---
# In a file of its own, since the window's strategy refuses this task even where it is skipped.
- name: Wait for the operator
  ansible.builtin.pause:
    prompt: Press Enter to {{ _refit_between.prompt }}
