---
- name: Find the cluster's hosts
  import_playbook: groups.yml

- name: Reach the cluster
  hosts: kube_control_plane
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Ask the first control-plane host that answers to {{ _refit_action }}
      kuberefit.kubeadm.cluster_lock:
        action: "{{ _refit_action }}"
      loop: "{{ ansible_play_hosts }}"
      delegate_to: "{{ item }}"
      run_once: true  # noqa: run-once[task]
      register: _refit_control

    - name: Fail if none has answered
      ansible.builtin.fail:
        msg: No control-plane host can be reached.
      when: _refit_control.results | reject('skipped') | list | length == 0
      run_once: true  # noqa: run-once[task]
