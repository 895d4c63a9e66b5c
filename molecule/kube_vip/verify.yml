---
- name: Verify the choice on the first node
  hosts: cp1
  gather_facts: false
  tasks:
    - name: Read it
      ansible.builtin.command: cat /root/choice
      changed_when: false
      register: choice

    - name: Use it
      ansible.builtin.import_tasks: tasks/take_lease.yml
      vars:
        kubeconfig: "{{ choice.stdout }}"
