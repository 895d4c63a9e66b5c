---
- name: Find the cluster's hosts
  # An inventory that cannot be read would otherwise match no host, and succeed.
  hosts: "{{ 'all' if groups.all else 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Group the hosts
      ansible.builtin.import_role:
        name: kuberefit.kubeadm.refit
        tasks_from: groups
