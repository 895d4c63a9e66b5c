---
- name: Verify the end
  ansible.builtin.import_playbook: ../shared/verify_taints.yml

- name: Verify the way there
  hosts: kube_control_plane
  gather_facts: false
  tasks:
    - name: Read the log
      ansible.builtin.command: cat /run/taints.log
      changed_when: false
      register: states

    - name: Expect the legacy taint, then the new one, and never neither
      ansible.builtin.assert:
        that:
          - states.stdout_lines[0] is search('/master') and states.stdout_lines[-1] is search('/control-plane')
          - states.stdout_lines | reject('search', 'node-role') | list == []
