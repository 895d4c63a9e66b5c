---
# The modules say which variables they read. Those that the inventory sets go to them as they are.
# Unlike default(), these lookups fail on a variable that refers to an undefined one.
_refit_setting_names: "{{ query('ansible.builtin.varnames', '^(' ~ _refit_info.setting_names | join('|') ~ ')$') }}"
_refit_settings: "{{ dict(_refit_setting_names | zip(query('ansible.builtin.vars', *_refit_setting_names))) }}"
_refit_overlay_names: "{{ query('ansible.builtin.varnames', '^(' ~ _refit_info.overlay_names | join('|') ~ ')$') }}"
_refit_overlay: "{{ dict(_refit_overlay_names | zip(query('ansible.builtin.vars', *_refit_overlay_names))) }}"

# Under --limit, a control-plane host outside the run can still make the API calls.
_refit_control_planes: >-
  {{ groups.kube_control_plane | default([]) | map('extract', hostvars) | selectattr('_refit_info.node', 'defined')
     | map(attribute='_refit_info.node') | selectattr('api_endpoint') | list }}
_refit_api_host: >-
  {{ (_refit_control_planes | map(attribute='inventory_name') | list + groups.kube_control_plane | default([]))[0] }}
_refit_peers: "{{ _refit_control_planes | map(attribute='api_endpoint') | list }}"

_refit_version: "{{ hostvars.localhost._refit_target }}"
_refit_work: "{{ hostvars.localhost._refit_hosts.work[inventory_hostname] }}"
