---
- name: Gather the host's facts
  ansible.builtin.setup:
    gather_subset: "{{ _refit_lacking.facts }}"
  when: _refit_lacking.facts | length > 0
  ignore_unreachable: true

- name: Gather those of other hosts too
  ansible.builtin.setup:
    gather_subset: ["!all", network]
  loop: "{{ _refit_lacking.facts_of }}"
  delegate_to: "{{ item }}"
  delegate_facts: true
  ignore_unreachable: true
  run_once: true  # noqa: run-once[task]

- name: Observe and plan
  ansible.builtin.import_tasks: plan.yml
