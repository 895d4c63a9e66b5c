---
# The modules say which variables they read. Those that the inventory sets go to them as they are.
_refit_variables: "{{ lookup('kuberefit.kubeadm.variables', _refit_info.variables) }}"

# Under --limit, a control-plane host outside the run can still make the API calls.
_refit_control_planes: >-
  {{ groups.kube_control_plane | default([]) | map('extract', hostvars) | selectattr('_refit_info.node', 'defined')
     | selectattr('_refit_info.node.api_endpoint') | list }}
_refit_api_host: >-
  {{ (_refit_control_planes | map(attribute='inventory_hostname') | list + groups.kube_control_plane | default([]))[0] }}
_refit_peers: "{{ _refit_control_planes | map(attribute='_refit_info.node.api_endpoint') | list }}"

_refit_version: "{{ hostvars.localhost._refit_planned.plan.to }}"
_refit_work: "{{ hostvars.localhost._refit_hosts.work[inventory_hostname] }}"
_refit_lost: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"

# In the window many hosts are at one task, whose name therefore names none.
_refit_in_window: false
_refit_subject: "{{ 'the worker' if _refit_in_window else inventory_hostname }}"
_refit_has_interludes: >-
  {{ _refit_work.hooks | length > 0 or upgrade_node_pause_seconds | default(0) | int > 0
     or upgrade_node_post_upgrade_pause_seconds | default(0) | int > 0 }}

# sshd allows ten sessions on a connection, and each further task would log in anew. So the workers share out several to the API host,
# unless the operator has chosen the socket.
_refit_lane: "{{ _refit_work.ticket.rank | default(0) % ((ansible_forks + 5) // 6) }}"
_refit_api_control_path: >-
  {{ hostvars[_refit_api_host].ansible_control_path | default(hostvars.localhost._refit_control_path)
     or ('%(directory)s/' ~ hostvars.localhost._refit_planned.run ~ '-' ~ _refit_lane if _refit_lane | int > 0 else '') }}

# ssh expands % in a proxy command once before it runs it.
_refit_bastion: "{{ hostvars.bastion }}"
_refit_proxy_command: >-
  ssh {{ (_refit_bastion.ansible_ssh_args | default('') ~ ' ' ~ _refit_bastion.ansible_ssh_common_args | default('')) | replace('%', '%%') }}
  {{ ('-i ' ~ _refit_bastion.ansible_ssh_private_key_file | quote) if _refit_bastion.ansible_ssh_private_key_file is defined else '' }}
  {{ ('-p ' ~ _refit_bastion.ansible_port | int) if _refit_bastion.ansible_port is defined else '' }}
  {{ ('-l ' ~ _refit_bastion.ansible_user | quote) if _refit_bastion.ansible_user is defined else '' }}
  -W '[%h]:%p' {{ _refit_bastion.ansible_host | default(_refit_bastion.ansible_ssh_host) | default('bastion') | quote }}
