---
- name: Observe and plan
  ansible.builtin.import_tasks: observe.yml

- name: Take the cluster's lock, waiting up to 100 s for that of a run which died
  kuberefit.kubeadm.cluster_lock:
    owner: "{{ lookup('ansible.builtin.env', 'USER') }} with {{ inventory_dir | default('an inventory') }}"
    settings: "{{ _refit_variables.settings }}"
    peers: "{{ _refit_peers }}"
  when: _refit_plan.writes
  delegate_to: "{{ _refit_api_host }}"
  run_once: true  # noqa: run-once[task]
  register: _refit_lock

- name: Give the lock to every later task
  ansible.builtin.set_fact:
    refit_run_id: "{{ _refit_lock.run_id | default('') }}"
  run_once: true  # noqa: run-once[task]

- name: Plan again after another run
  ansible.builtin.include_tasks: observe.yml
  when: _refit_lock.contended | default(false)

- name: Write the plan to files
  ansible.builtin.copy:
    content: "{{ _refit_plan.markdown if item == 'refit_plan_markdown_file' else _refit_plan.plan | to_nice_json }}"
    dest: "{{ _refit_path }}"
    mode: "0600"
  loop: "{{ ['refit_plan_file', 'refit_plan_markdown_file'] | select('in', _refit_variables.settings) }}"
  loop_control:
    label: "{{ _refit_path }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
    # A relative path would otherwise start at the playbook, inside the collection.
    _refit_path: "{{ _refit_variables.settings[item] | expanduser | realpath }}"
  check_mode: false
  diff: false
  changed_when: false
  run_once: true  # noqa: run-once[task]

- name: Accept the plan
  ansible.builtin.import_tasks: accept.yml

# A play's hosts can only refer to variables of a known host.
- name: Hand the plan to the later plays
  ansible.builtin.set_fact:
    _refit_hosts: "{{ _refit_plan.hosts }}"
    _refit_planned:
      plan: "{{ _refit_plan.plan }}"
      started: "{{ _refit_plan.started }}"
      run: "{{ refit_run_id }}"
    _refit_control_path: >-
      {{ refit_run_id and lookup('ansible.builtin.config', 'control_path', plugin_type='connection', plugin_name='ssh') or '' }}
    _refit_lock_host: "{{ ansible_play_hosts[0] if refit_run_id else '' }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true  # noqa: run-once[task]
