---
- name: List the control plane as {{ listed | join(', ') }}
  ansible.builtin.copy:
    dest: "{{ inventory_file }}"
    content: "{{ {'all': inventory.all | combine({'children': {'kube_control_plane': {'hosts': dict(listed | product([{}]))}}})} | to_json }}"
    mode: "0644"
  vars:
    inventory: "{{ lookup('ansible.builtin.file', inventory_file) | from_yaml }}"
  delegate_to: localhost

- name: Read the inventory again
  ansible.builtin.meta: refresh_inventory
