---
- name: Observe and plan
  ansible.builtin.import_tasks: observe.yml

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ _refit_plan.summary }}"
  run_once: true  # noqa: run-once[task]

- name: Write the plan to a file
  ansible.builtin.copy:
    content: "{{ _refit_plan.plan | to_nice_json }}\n"
    dest: "{{ refit_plan_file }}"
    mode: "0600"
  when: refit_plan_file is defined
  delegate_to: localhost
  become: false
  check_mode: false
  diff: false
  changed_when: false
  run_once: true  # noqa: run-once[task]

# A play's hosts and serial can only refer to variables of a known host.
- name: Hand the plan to the later plays
  ansible.builtin.set_fact:
    _refit_hosts: "{{ _refit_plan.hosts }}"
    _refit_target: "{{ _refit_plan.plan.to }}"
    _refit_serial: "{{ serial | default('20%') }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true  # noqa: run-once[task]
