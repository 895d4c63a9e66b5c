---
_refit_api_hosts: "{{ lookup('kuberefit.kubeadm.run', 'api_hosts') }}"
_refit_calls: "{{ lookup('kuberefit.kubeadm.run', 'calls') }}"
_refit_between: "{{ lookup('kuberefit.kubeadm.run', 'between') }}"
_refit_lacking: "{{ lookup('kuberefit.kubeadm.run', 'facts') }}"

# ssh expands % in a proxy command once before it runs it.
_refit_bastion: "{{ hostvars.bastion }}"
_refit_proxy_command: >-
  ssh {{ (_refit_bastion.ansible_ssh_args | default('') ~ ' ' ~ _refit_bastion.ansible_ssh_common_args | default('')) | replace('%', '%%') }}
  {{ ('-i ' ~ _refit_bastion.ansible_ssh_private_key_file | quote) if _refit_bastion.ansible_ssh_private_key_file is defined else '' }}
  {{ ('-p ' ~ _refit_bastion.ansible_port | int) if _refit_bastion.ansible_port is defined else '' }}
  {{ ('-l ' ~ _refit_bastion.ansible_user | quote) if _refit_bastion.ansible_user is defined else '' }}
  -W '[%h]:%p' {{ _refit_bastion.ansible_host | default(_refit_bastion.ansible_ssh_host) | default('bastion') | quote }}
